// The last look at the residuals: what standard errors need of them, and which rows are inliers.
#pragma once

#include "gramian/robust/sizes.hpp"

namespace gramian::robust {

// Sums over the rows, with u = size / cutoff and psi(u) = u * weight(u) the derivative of the loss.
struct Influence {
  double loss = 0, weight = 0;
  double squares = 0;                   // Of psi.
  double slope = 0, slope_squares = 0;  // Of its derivative.
};

Influence sum_influence(const Sizes& sizes, Loss loss);

// A flag of each kind for each row. One that is absent gets neither.
struct Flags {
  std::span<bool> inliers, outliers;
};

void mark_rows(const Sizes& sizes, double threshold, Flags flags);

}  // namespace gramian::robust
