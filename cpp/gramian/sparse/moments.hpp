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

struct SparseKernels {
  // Multiplies the first `unweighted` values by `root`. Then adds the product of every two values
  // to a packed lower triangle, at their two `places`, which are distinct.
  void (*add_row)(const std::int32_t* places, Wide* values, int count, int unweighted, Wide root,
                  Wide* triangle);
};
GRAMIAN_DISPATCH(SparseKernels, sparse_kernels)

}  // namespace gramian
