#pragma once

#include "gramian/base/target.hpp"
#include "gramian/sgd/scales.hpp"

namespace gramian::sgd {

// One dense batch's step.
struct Move {
  int terms;
  const double *metric, *drift;  // As in Steps.
  double ridge;
  double rate;  // For sums with the caller's own weights.
  double loss, weight;
  double share;  // The new position's weight in the average.
};

struct Kernels {
  // The first five are passes for over_columns.
  Totals<1> (*dot)(const double* a, const double* b, int begin, int end);
  // to += factor * from
  void (*add_multiple)(const double* from, double factor, double* to, int begin, int end);
  // values *= factor
  void (*scale)(double* values, double factor, int begin, int end);
  // The sums of values^2 * metric, and of values^2 / metric.
  Totals<1> (*steepness)(const double* values, const double* metric, int begin, int end);
  Totals<1> (*distance)(const double* values, const double* metric, int begin, int end);
  void (*survey)(const Tile& tile, DeviationSums* sums);
  // Adds the tile's dot products with `residuals` to `gradient`, and returns their own square.
  double (*correlate)(const Tile& tile, const double* residuals, double* gradient);
  // Takes one batch's step, and clears `gradient`.
  void (*step)(const Move& move, double* gradient, double* position, double* sum);
  // Turns each index into the count of set bits below it. `before` has that for each word's first.
  void (*rank)(const std::uint64_t* bits, const int* before, std::int64_t count, int* indices);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::Kernels, sgd_kernels)
}
