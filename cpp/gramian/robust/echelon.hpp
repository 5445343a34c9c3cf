// Elimination: of any system a row at a time, or of several regular ones at once.
#pragma once

#include <cstddef>

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

// Equations in reduced row echelon form, with the pivots' columns left out. Read down a slot, they
// give the combination of the pivots' columns that equals the slot's column in every row added.
struct Echelon {
  double* rows;           // Room for one more than the highest rank.
  double* scratch;        // Room for one row.
  std::ptrdiff_t stride;  // At least width, and a multiple of kMaxLanes.
  const double* gains;    // A factor for each column.
  // The column in each slot: the right-hand sides, the columns without a pivot, and then the
  // pivots, that of row 0 last.
  int* columns;
  int width, right_sides;
  int rank = 0;

  GRAMIAN_INLINE double* row(int i) const { return rows + i * stride; }
};

struct EchelonKernels {
  // Adds the row whose column j is values[j * step]. False if the rows before it imply its left
  // side.
  bool (*add)(Echelon& echelon, const double* values, std::ptrdiff_t step);
  // Solves kMaxLanes systems of `order` equations without pivoting. Equation i of system s is the
  // tile's row rows[i * kMaxLanes + s], but equation 0 is `origin` unless that is null. The columns
  // from `order` on are right-hand sides, and unknown i for column j is left in
  // entries[(i * tile.columns + j) * kMaxLanes + s]. Returns a bit for each system whose pivots
  // were all clear of 0, as judged by their column's unit times their row's first entry.
  unsigned (*solve_lanes)(const Tile& tile, const int* rows, const double* origin, int order,
                          const double* units, double* entries);
};
GRAMIAN_DISPATCH(EchelonKernels, echelon_kernels)

}  // namespace gramian
