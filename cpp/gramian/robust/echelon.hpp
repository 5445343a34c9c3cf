// Gauss-Jordan elimination, a row at a time.
#pragma once

#include <cstddef>

#include "gramian/simd/target.hpp"

namespace gramian {

// Equations in reduced row echelon form, with the pivots' columns left out. Read down a slot, they
// give the combination of the pivots' columns that equals the slot's column in every row added.
struct Echelon {
  double* rows;           // Room for one more than the highest rank.
  double* scratch;        // Room for two.
  std::ptrdiff_t stride;  // At least width, and a multiple of kMaxLanes.
  const double* gains;    // A factor for each column.
  // The column in each slot: the right-hand sides, the columns without a pivot, and then the
  // pivots, that of row 0 last.
  int* columns;
  int width, right_sides;
  int rank = 0;
};

struct EchelonKernels {
  // Adds the row whose column j is values[j * step]. False if the rows before it imply its left
  // side.
  bool (*add)(Echelon& echelon, const double* values, std::ptrdiff_t step);
};
GRAMIAN_DISPATCH(EchelonKernels, echelon_kernels)

}  // namespace gramian
