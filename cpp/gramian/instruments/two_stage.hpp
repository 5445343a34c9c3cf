// Two-stage least squares, from the moments of [exogenous X | endogenous E | instruments Z | y].
//
// Let V be the residuals of E on [X, Z], so that F = E - V are its fitted values, and let (a, b)
// be the coefficients of y on [X, F]. The fit's residuals u = y - X a - E b are orthogonal to
// [X, F]. So the least-squares fit of y - V b = X a + F b + u on [X, F] has the two-stage
// coefficients, residuals and covariances, whether classical or robust.
#pragma once

#include "gramian/instruments/combination.hpp"

namespace gramian {

// A least-squares problem, and how a second pass gets its columns from the data's.
struct Stage {
  Moments moments;
  Recast recast;
};

// What the tests of the instruments need.
struct StageTests {
  // On [X, Z]. The targets are E; then what is left of each of E by its own two-stage fit on X and
  // the rest of E (Sanderson and Windmeijer, 2016), if there are several; and then u, if there are
  // more instruments than are needed. The recast has u itself, and not its residuals.
  Stage regression;
  // In that regression's whitened coordinates, and apart from X: each of Z, and each target.
  Matrix instruments, targets;
  // For each of y, the sums of squares of its residuals on [X, E] and on [X, E, V], and what V
  // adds to the rank there.
  std::vector<double> without_controls, with_controls;
  int controls = 0;
};

class TwoStage {
 public:
  TwoStage(const Moments& moments, int endogenous, int instruments, bool intercept, int threads);

  // What E, Z and F each add to the rank of X. The fit is identified if the first and last agree.
  int endogenous_rank = 0, instrument_rank = 0, fitted_rank = 0;

  Moments first_stage() const { return algebra_.moments_of(x_ + z_, e_); }
  Stage second_stage() const;
  StageTests tests() const;

 private:
  Combination conditional_residual(int term) const;

  ColumnAlgebra algebra_;
  Combinations x_, e_, z_, y_, v_, f_, u_;
  std::vector<Regression> fits_;  // Of y on [X, F].
};

}  // namespace gramian
