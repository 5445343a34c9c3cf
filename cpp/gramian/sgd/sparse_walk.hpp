#pragma once

#include "gramian/sgd/row_passes.hpp"

namespace gramian::sgd {

// RowPasses::walk for a sparse matrix, in time that follows its entries. `offset` is the part of
// the centre that the reader does not subtract. Only the passes over the columns use `threads`.
void sparse_walk(SparseReader& reader, const double* offset, const Steps& steps, const Order& order,
                 Range positions, Walk& walk, int threads);

}  // namespace gramian::sgd
