// The lasso, the elastic net and non-negative least squares, solved exactly from the moments.
#pragma once

#include "gramian/penalties/residual.hpp"
#include "gramian/penalties/updated_factor.hpp"
#include "gramian/solve/penalty.hpp"
#include "gramian/solve/system.hpp"

namespace gramian {

// Each solve starts from the last one's answer, so a path costs little more than its end.
class ActiveSet {
 public:
  // `moments` must outlive this. `start`, unless it is empty, has a guess of each coefficient.
  ActiveSet(const Moments& moments, int target, bool intercept, int threads,
            std::span<const double> start = {});

  // Returns only once the conditions of optimality hold.
  Regression solve(const Penalty& penalty);
  // Whether the active terms, scaled, have a condition number past about 1e9.
  bool ill_conditioned() const;

 private:
  struct Active {
    int term;
    double sign;
    Wide coefficient;  // Of that sign, or 0 if the term has just entered.
  };
  struct Violation {
    int term;
    double gain;  // Alone, it could lower the objective by the square of `gain`.
  };

  void take(const Penalty& penalty);
  void refactor();
  bool append(Active entering);
  void remove(int place);
  WideArray optimum();
  WideArray solve_factored(WideArray right);
  bool has_settled(const WideArray& last, const WideArray& next) const;
  void descend();
  void update_residual();
  std::vector<Violation> violations(std::span<const int> terms);
  std::vector<Violation> search();
  bool admit(const std::vector<Violation>& found);
  bool is_stationary() const;
  Wide weigh(Wide ridge, int term) const;
  Wide pull_on(const Active& active) const;
  double tolerance(int term) const;
  double limit(int term) const;
  Regression result() const;

  const Moments& moments_;
  const int target_;  // Among the variables.
  const bool intercept_;
  const int threads_;
  Residual residual_;
  const double target_norm_;

  Penalty penalty_;
  std::vector<double> norms_;  // By term, as are the next.
  std::vector<Wide> scales_;
  std::vector<Active> active_;
  UpdatedFactor factor_;               // Of the active terms' sums of products, with this ridge:
  double factored_ridge_ = 0;          // that of the penalty, or of a heavier one before it.
  std::optional<Wide> mean_residual_;  // At the last optimum, if it was solved for.
  std::vector<char> closed_;           // By term: it is active, or is all zeros.
  std::vector<int> near_;       // The terms that came closest to entering in the last whole search.
  std::vector<double> bounds_;  // By term: of its product with the residual, when last searched.
  double size_ = 0;             // The norms of the target and of the effects, summed.
};

}  // namespace gramian
