// From a sandwich's sums and its bread to a finished covariance.
#pragma once

#include "gramian/inference/blind.hpp"

namespace gramian {

// A figure with more than this share of its classical variance in blind directions has no robust
// one. A smaller share is rounding, or too little to show in a standard error.
constexpr double kMostBlindShare = 1e-7;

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
  Doubt doubt;  // None once the sums have been given their blind directions.
};

// The result has no correction for the degrees of freedom.
// `in_parameters` may hold the same sums of score rows times the bread's root. Where the noise
// differs vastly between rows, they make each variance a sum of squares again.
Finished finish(const Sandwich& sums, const Bread& bread, const Sandwich* in_parameters,
                int threads);

// Sums of products whose diagonal is below this fraction of its terms have lost digits.
constexpr double kLeastRemainder = 1e-6;

}  // namespace gramian
