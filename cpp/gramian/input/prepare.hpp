// Kernels that finish a freshly loaded tile: missing values, weights, powers and low words.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

struct PrepareKernels {
  // With raw weights in column 0: zeroes and counts the rows that hold a NaN. False at an
  // infinity, or at a NaN in a row of nonzero weight unless `drop`; that row is left as it was.
  bool (*sweep)(Tile& tile, int targets, bool drop);
  // Tallies the weights in column 0 and replaces them by their roots. False if one is negative.
  bool (*take_roots)(Tile& tile);
  // Multiplies every other column by column 0.
  void (*weigh)(const Tile& tile);
  // Turns column 1 into t = column * gain, and fills columns 1..degree with t^k - shifts[k - 1].
  void (*take_powers)(const Tile& tile, int degree, double gain, WideIn shifts);
  // column = (column - shift) * scale, in double-double.
  void (*shift_carefully)(WideOut column, int rows, Wide shift, Wide scale);
};
GRAMIAN_DISPATCH(PrepareKernels, prepare_kernels)

}  // namespace gramian
