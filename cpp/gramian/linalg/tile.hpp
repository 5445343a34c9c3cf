// A few hundred rows of float64 in cache: the one layout that kernels see.
#pragma once

#include <cstdint>

#include "gramian/base/wide_array.hpp"

namespace gramian {

// What a range of rows held.
struct Tally {
  std::int64_t rows = 0;     // Rows that count: complete, and of positive weight.
  std::int64_t dropped = 0;  // Rows left out for a missing value.
  double weight = 0;         // Sum of the weights.
  double log_weight = 0;     // Sum of their logarithms.
  bool uneven = false;       // As in Moments.

  GRAMIAN_INLINE void operator+=(const Tally& other) {
    rows += other.rows;
    dropped += other.dropped;
    uneven |= other.uneven;
    weight += other.weight;
    log_weight += other.log_weight;
  }
};

// Column-major. Column 0 holds the square root of each row's weight, and column 1 + j holds that
// root times (variable j - shift j). So a row that is dropped, has no weight, or only pads the
// tile is all zeros, and a weighted sum of products is a plain dot product of two columns.
struct Tile {
  double* values = nullptr;
  double* low = nullptr;  // The low words of a careful tile, in the same layout; else null.
  std::ptrdiff_t stride = 0;
  int columns = 0;
  int rows = 0;
  int padded_rows = 0;  // A multiple of kMaxLanes.
  Tally tally;

  GRAMIAN_INLINE double* column(int j) const { return values + j * stride; }
  GRAMIAN_INLINE WideOut wide_column(int j) const { return {column(j), low + j * stride}; }
};

}  // namespace gramian
