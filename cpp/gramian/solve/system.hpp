// The normal equations of some moments, factored.
#pragma once

#include "gramian/base/matrix.hpp"
#include "gramian/solve/factor.hpp"
#include "gramian/solve/least_norm.hpp"
#include "gramian/solve/reduction.hpp"

namespace gramian {

// One variable regressed on the terms.
struct Regression {
  WideArray coefficients;  // Zero on the dependent terms.
  Wide squares;            // Of the residuals, without the ridge penalty.
  Wide mean_residual;      // Zero with an intercept.
};

struct Collinearity {
  std::vector<Dependence> dependences;
  std::vector<int> terms;  // Those that take part in one, in order.
  bool with_intercept = false;
};

class System {
 public:
  // A sum of squares below this fraction of its parts' is the arithmetic's own rounding.
  static constexpr double kFloor = 1e-28;

  // `moments` must outlive this, and have at least one row. Of the penalty it takes the ridge.
  // `retry` is that of factor_quickly.
  System(const Moments& moments, bool intercept, Penalty penalty, int threads, bool retry = true);
  System(const System&) = delete;

  int rank() const;  // The intercept counts.
  bool ill_conditioned() const { return factor_->ill_conditioned; }
  std::vector<Regression> regress_targets(int threads) const;
  // Without an intercept: whether some combination of the terms is a constant.
  bool spans_constant() const;
  Collinearity collinearity() const;

  // Whitening maps a row (one, terms) of the design to `width()` numbers, whose dot products are
  // those under the inverse of the design's Gram matrix.
  int width() const { return 1 + factor_->width(); }
  void whiten(Wide one, WideIn terms, double* out) const;
  void whiten_mean(double* out) const;  // Of the row (1, the terms' means).
  // Of each row (0, e_j), at out + j * stride. The output must start as zeros.
  void whiten_units(double* out, std::ptrdiff_t stride) const;

 private:
  Regression regress(int variable) const;
  double size(int variable, const WideArray& coefficients) const;
  Regression complete(int variable, Solved solved) const;
  void whiten_reduced(Wide anchor, const WideArray& rest, double* out) const;
  double anchor_noise() const;
  double spread(int variable) const;
  WideArray without_noise(const Relation& relation, const Matrix& units) const;

  const Moments& moments_;
  Penalty penalty_;
  Reduction reduction_;
  Yardsticks yardsticks_;
  std::unique_ptr<Factor> factor_;
};

}  // namespace gramian
