// What weighted rows count for under their discounts.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

struct Shares {
  double count = 0, log_weight = 0;  // As in Summary.
};

struct ShareKernels {
  // `discounts` has an entry for each of the tile's padded rows.
  Shares (*sum)(const Tile& tile, const double* discounts);
};
GRAMIAN_DISPATCH(ShareKernels, share_kernels)

}  // namespace gramian
