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

// Thirty-two bits of a set, and how many members come before them.
struct Bitmap {
  std::uint32_t bits;
  int before;
};

struct Kernels {
  // Two passes for over_columns. The second is to += factor * from.
  Totals<1> (*dot)(const double* a, const double* b, int begin, int end);
  void (*add_multiple)(const double* from, double factor, double* to, int begin, int end);
  // Three more: values *= factor, and the sums of values^2 times the metric, and over it.
  void (*scale)(double* values, double factor, int begin, int end);
  Totals<1> (*steepness)(const double* values, const double* metric, int begin, int end);
  Totals<1> (*distance)(const double* values, const double* metric, int begin, int end);
  void (*survey)(const Tile& tile, Sums* sums);
  // Adds the tile's dot products with `residuals` to `gradient`, and returns their own square.
  double (*correlate)(const Tile& tile, const double* residuals, double* gradient);
  // Takes one batch's step, and clears `gradient`.
  void (*step)(const Move& move, double* gradient, double* position, double* sum);
  // Copies column indices of 4 or 8 bytes. False if one is out of range.
  bool (*copy_indices)(const std::byte* from, bool wide, int count, int columns, std::int32_t* out);
  // How many are not above the one before them.
  int (*count_descents)(const std::int32_t* indices, int count);
  bool (*all_finite)(const double* values, int count);
  // Fills in `before`, and returns the size of the set.
  int (*count_bits)(Bitmap* set, int words);
  // Replaces each of some members by its rank, and writes it at that place in `members`.
  void (*rank)(const Bitmap* set, int* some, int count, int* members);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::Kernels, sgd_kernels)
}
