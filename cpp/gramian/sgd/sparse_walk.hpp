#pragma once

#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// Rows::walk for a sparse matrix, in time that follows its entries.
void sparse_walk(const SparseData& data, const SplitCentre& centre, const Steps& steps,
                 const Order& order, Block positions, Walk& walk);

}  // namespace gramian::sgd
