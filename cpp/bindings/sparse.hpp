#pragma once

#include "bindings/common.hpp"
#include "gramian/sparse/reader.hpp"

namespace gramian::bindings {

// The arrays of a CSR matrix.
struct Csr {
  // The matrix with the row count, y and weights of `rest`. Both must outlive the result.
  SparseData beside(const Data& rest) const;

  int columns;
  py::array starts, indices, values;
};

}  // namespace gramian::bindings
