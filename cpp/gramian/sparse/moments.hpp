// The moments of a CSR matrix, from the products of each row's stored entries.
#pragma once

#include <optional>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Each of the arrays is one plain column.
struct CsrArrays {
  int columns;
  Column starts, indices, values;
  std::int64_t entries;  // Both `indices` and `values` have at least this many.
};

// `rest` has the targets and weights of the matrix's rows, and no X. Empty if dense tiles would be
// quicker, or at anything unusual in the matrix, which is for a TileReader to judge. Throws
// BadValue for a fault in `rest`.
std::optional<Moments> accumulate_sparse(const CsrArrays& x, const Data& rest, int threads);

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
