#pragma once

#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// Rows::walk for a sparse matrix, in time that follows its entries. `offset` is the part of the
// centre that the reader does not subtract. Only the passes over the columns use `threads`.
void sparse_walk(SparseReader& reader, const double* offset, const Steps& steps, const Order& order,
                 Block positions, Walk& walk, int threads);

}  // namespace gramian::sgd
