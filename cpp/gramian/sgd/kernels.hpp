#pragma once

#include "gramian/sgd/summary.hpp"
#include "gramian/simd/target.hpp"

namespace gramian::sgd {

struct Move {
  int terms;
  const double *metric, *drift, *ridge, *anchor;  // As in Steps.
  double rate;                                    // For sums with the caller's own weights.
  double loss, weight;
  double share;  // The new position's weight in the average.
};

struct Kernels {
  void (*survey)(const Tile& tile, Sums* sums);
  // Adds the tile's dot products with `residuals` to `gradient`, and returns their own square.
  double (*correlate)(const Tile& tile, const double* residuals, double* gradient);
  // Takes one batch's step, and clears `gradient`.
  void (*step)(const Move& move, double* gradient, double* position, double* sum);
  // Copies column indices of 4 or 8 bytes. Returns how many are not above the one before them, or
  // -1 if one is out of range.
  int (*copy_indices)(const std::byte* from, bool wide, int count, int columns, std::int32_t* out);
  bool (*all_finite)(const double* values, int count);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::Kernels, sgd_kernels)
}
