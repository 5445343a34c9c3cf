// Mends fast moments whose only fault is a nearly exact fit, at a cost linear in the columns.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"
#include "gramian/numeric/matrix.hpp"
#include "gramian/numeric/tile.hpp"

namespace gramian {

// Reads the data again for r = y - X slopes, in double-double. [X, r] is well-conditioned where
// [X, y] is not, so plain sums of r's products suffice, and the targets' moments are rebuilt from
// them. `slopes` has a row for each target, and need only be near the solution.
void refine_targets(const Data& data, const Matrix& slopes, int threads, Moments& moments);

struct RefineKernels {
  // Replaces the high words of a careful tile's column `target` by its residuals.
  void (*take_residuals)(const Tile& tile, int terms, const double* slopes, int target);
  // totals[j] += the dot product of the high words of columns j and `last`, for j up to `last`.
  // There must be room for kMaxLanes more.
  void (*add_products)(const Tile& tile, int last, WideOut totals);
};
GRAMIAN_DISPATCH(RefineKernels, refine_kernels)

}  // namespace gramian
