// The sums behind the residual tests, in pieces that merge.
#pragma once

#include <array>

#include "gramian/inference/whitening.hpp"

namespace gramian {

// Of the rows that count, with their residuals in units of the whitening's sigma.
struct ResidualSums {
  struct Target {
    std::array<double, 4> powers{};  // Sums of the first four powers of residual - shift.
    double steps = 0;                // The sum of the squared differences of neighbours.
    double first = 0, last = 0;
  };

  std::int64_t rows = 0;
  double weight = 0;
  std::vector<Target> targets;
  // For Breusch and Pagan's regression: the weighted design's products with a constant, and then
  // with each target's residual^2 - shift^2. The columns are those of a whitener's rows.
  Matrix products;

  // Becomes the sums of these rows followed by the other's.
  void merge(const ResidualSums& other);
};

// About the mean of the residuals, which without a constant may dwarf their spread.
double residual_shift(const Whitening& whitening, int target);

ResidualSums sum_residuals(const Whitening& whitening, const Data& data, int threads);

}  // namespace gramian
