// The linear program of a minimax fit, by the dual simplex method.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

struct SimplexKernels {
  // Finds the least t such that |r_i - a_i . d| <= t and |d_j| <= reach, where a row of `rows` is
  // (a_i, r_i). The box also holds d in directions that the rows leave free.
  // With m = rows.columns rounded up to a multiple of kMaxLanes, `space` holds
  // m (m + 3) + rows.padded_rows zeros. It is left with (d, t) at its start.
  void (*minimax)(const Tile& rows, double reach, double* space);
};
GRAMIAN_DISPATCH(SimplexKernels, simplex_kernels)

}  // namespace gramian
