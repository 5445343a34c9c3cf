// Mends fast moments whose only faults are nearly exact fits and exactly collinear terms, at a cost
// for each that is linear in the columns.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/moments/accuracy.hpp"
#include "gramian/numeric/tile.hpp"

namespace gramian {

// Reads the data again for each variable's r = y - X slopes, in double-double. [X, r] is
// well-conditioned where [X, y] is not, so plain sums of r's products suffice, and y's moments are
// rebuilt from them. That does not hold for a term unless its r is next to nothing: then this
// returns false, and changes nothing.
// `shifts` are within a spread or two of the means.
bool refine(const Data& data, std::span<const Explained> explained, const WideArray& shifts,
            int threads, Moments& moments);

struct RefineKernels {
  // Replaces the high words of a careful tile's column `target` by its residuals. `level` is the
  // slope on column 0.
  void (*take_residuals)(const Tile& tile, Wide level, int terms, const double* slopes, int target);
  // totals[j] += the dot product of the high words of columns j and `target`, for every j.
  // There must be room for kMaxLanes more.
  void (*add_products)(const Tile& tile, int target, WideOut totals);
};
GRAMIAN_DISPATCH(RefineKernels, refine_kernels)

}  // namespace gramian
