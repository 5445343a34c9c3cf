// Fits for a sequence of penalties, and their errors on rows that were held out.
#pragma once

#include <memory>
#include <span>

#include "gramian/input/data.hpp"
#include "gramian/predict/predictor.hpp"
#include "gramian/solve/penalty.hpp"

namespace gramian {

// The least lasso at which every coefficient is 0. Of `penalty` it takes the flags.
double zeroing_lasso(const Moments& moments, bool intercept, const Penalty& penalty);

// A path to trace: it is fitted to some parts of the rows, and may be tested on another.
struct Split {
  std::vector<int> training;
  int testing = -1;
  double factor = 1;  // Multiplies the penalties.
};

// For a split that is tested, the held-out weighted sums of squared errors: a row for each penalty,
// and a column for each target. Otherwise a row of parameters for each penalty and target, in which
// column 0 is the intercept. Penalties should descend. Throws as a Solution does.
std::vector<Matrix> trace_paths(std::span<const std::shared_ptr<const Moments>> parts,
                                std::span<const Split> splits, std::span<const Penalty> penalties,
                                bool intercept, int threads);

// Each row's error under fits of all the other rows, for many ridge penalties at once. With t the
// row of a tile that is shifted by the means, fit k has the leverage
//   the sum over i of shrinkage[k][i] * (axes[i] . t)^2
// and, for target y, the residual  residuals[k * targets + y] . t.
struct LeaveOneOut {
  // Past this, 1 - leverage has too few digits, and the row's error is NaN.
  static constexpr double kMostLeverage = 1 - 1e-8;

  Matrix axes, shrinkage, residuals;

  // Returns the weighted sum of squared errors for each row of `residuals`. Unless it is null,
  // `errors` gets each row's errors, times the root of its weight.
  std::vector<double> sum(const Data& data, WideIn means, double* errors, int threads) const;
};

}  // namespace gramian
