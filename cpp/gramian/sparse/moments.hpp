// The moments of a CSR matrix, from the products of each row's stored entries.
#pragma once

#include <optional>

#include "gramian/moments/moments.hpp"
#include "gramian/sparse/reader.hpp"

namespace gramian {

// Empty if dense tiles would be quicker, or at an unusual value in the matrix, which is for a
// TileReader to judge. Throws for a bad index, and BadValue for a fault in y or the weights.
std::optional<Moments> accumulate_sparse(const SparseData& x, int threads);

// Products on their way into the cells of a packed lower triangle.
struct PendingProducts {
  static constexpr int kFull = 512, kRoom = kFull + kMaxLanes;

  Wide* triangle;
  int count = 0;
  double cells[kRoom]{}, hi[kRoom]{}, lo[kRoom]{};
};

struct SparseKernels {
  // Multiplies the first `unweighted` values by `root`. Then lists the product of every two values
  // for the cell at their two `places`, which are distinct. Both are read for kMaxLanes more.
  void (*add_row)(const double* places, WideOut values, int count, int unweighted, Wide root,
                  PendingProducts& pending);
  void (*flush)(PendingProducts& pending);
};
GRAMIAN_DISPATCH(SparseKernels, sparse_kernels)

}  // namespace gramian
