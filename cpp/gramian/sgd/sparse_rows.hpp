#pragma once

#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// `data` has one target, and must outlive the result.
std::unique_ptr<Rows> sparse_rows(const SparseData& data, int threads);

}  // namespace gramian::sgd
