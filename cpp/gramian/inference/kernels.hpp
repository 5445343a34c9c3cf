// The arithmetic of a second pass. Counts of rows are padded unless they are called `exact`.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

struct InferenceKernels {
  // Each column of `out` = that of `in`, times each row's factor.
  void (*scale_rows)(const Tile& in, const double* factors, const Tile& out);
  // Each row's dot product with the same row of another tile.
  void (*row_dots)(const Tile& a, const Tile& b, double* out);
  // sums[j] += the dot product of column j with `factors`.
  void (*add_column_dots)(const Tile& tile, const double* factors, double* sums);
  // sums[k] += the sum of count * (value - shift)^(k + 1), for k < 4. A row's count is its root
  // squared if `repeats`, and else 1 unless its root is 0.
  void (*add_powers)(const double* values, const double* roots, int rows, bool repeats,
                     double shift, double* sums);
  // The sum of the squared differences of neighbours.
  double (*squared_steps)(const double* values, int exact);
  // out[i] = a[i] + b[i]. `out` may be `a`, with `b` further along the same array.
  void (*add)(const double* a, const double* b, std::ptrdiff_t rows, double* out);
  // Whether a value is below `bound` in size, in a row whose root is not 0.
  bool (*any_small)(const double* values, const double* roots, int rows, double bound);
  // Adds row i of the tile to the numbers at sums + places[i].
  void (*scatter)(const Tile& tile, const std::ptrdiff_t* places, double* sums);
};
GRAMIAN_DISPATCH(InferenceKernels, inference_kernels)

}  // namespace gramian
