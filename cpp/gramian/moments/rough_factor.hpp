// Regressions in plain doubles, to judge sums and to plan them. Variables are scaled to about 1.
#pragma once

#include "gramian/linalg/cholesky.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// What brings each variable's centred sum of squares to 1; 0 for a constant.
std::vector<double> unit_scales(const Moments& moments);

struct RoughFit {
  std::vector<double> slopes;  // For each term.
  double unexplained;          // The residuals' sum of squares.

  // The sums of squares of the variable and of its effects: the scale of the error in
  // `unexplained`.
  double size() const;
};

class RoughFactor {
 public:
  // A variable whose scale is 0 takes no part. The other arguments are those of Cholesky.
  RoughFactor(const Moments& moments, std::vector<double> scales, double least_eigenvalue,
              int threads, int most_skipped = 0);

  const Cholesky& cholesky() const { return cholesky_; }
  double scale(int variable) const { return scales_[variable]; }
  bool is_pivot(int term) const { return pivot_scales_[term] > 0; }
  double product(int variable, int term) const {
    return moments_.cross(variable, term).hi * scales_[variable] * pivot_scales_[term];
  }

  // A variable's regression on the pivots before it.
  RoughFit regress(int variable) const;
  // The targets, as variables, of which the terms leave less than `least` of their fit's size.
  std::vector<int> nearly_fitted_targets(double least) const;

 private:
  double squares(int variable) const;

  const Moments& moments_;
  std::vector<double> scales_;
  std::vector<double> pivot_scales_;  // For each term; 0 for one that was skipped.
  int threads_;
  Cholesky cholesky_;
};

}  // namespace gramian
