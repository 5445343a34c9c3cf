// From a sandwich's sums and its bread to a finished covariance.
#pragma once

#include "gramian/inference/sandwich.hpp"

namespace gramian {

// A figure with more than this share of its classical variance in blind directions has no robust
// one. A smaller share is rounding, or too little to show in a standard error.
constexpr double kMostBlindShare = 1e-7;

// How whitened scores move the parameters. Each parameter is in units of its `size`, so that no
// square leaves the range of a double.
struct Bread {
  Matrix axes;  // The shared coordinates, as combinations of score rows that are not whitened.
  Matrix root;  // Parameters by shared coordinates.
  // For each level, how its own coordinate moves its parameter, which is `base` + the level.
  std::vector<double> gains;
  int base = 0;
  std::vector<double> sizes;  // NaN for a parameter that cannot be estimated.
  std::vector<double> sigma;  // For each target, the unit of its residuals.
  double nobs = 0, df = 0;
  double inflation = 1;  // About the factor by which `axes` multiply the rounding of products.
};

// Plain arrays and numbers. Middles are over the square of the bread's sigma.
struct Covariance {
  std::int64_t clusters = 0;
  Matrix errors;                // Targets by parameters.
  std::vector<Middle> middles;  // For each target.
  // Where they take less room than the middles' `among`, the cells whose products that would be.
  LevelCells cells;
  Middle blind;                      // As in a Sandwich.
  std::vector<Matrix> correlations;  // Of the parameters, for each target; none with levels.

  // A target's middle, with its `among` in any case.
  Middle middle(int target, int threads) const;
};

struct Finished {
  Covariance covariance;
  // Whether a figure is a small difference of large sums, and needs sums in other coordinates.
  bool rough = false;
  // The clusters that may have blind directions which their scores cannot show. The sums for CR3
  // of these clusters settle it.
  std::vector<std::int32_t> suspects;
};

// `in_parameters` may hold the same sums of score rows times the bread's root. Where the noise
// differs vastly between rows, they make each variance a sum of squares again.
Finished finish(const Sandwich& sums, const Bread& bread, const Sandwich* in_parameters,
                int threads);

// Sums of products whose diagonal is below this fraction of its terms have lost digits.
constexpr double kLeastRemainder = 1e-6;

}  // namespace gramian
