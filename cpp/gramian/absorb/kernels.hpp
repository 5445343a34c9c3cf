// Kernels that add rows to tables of levels, and take them from there.
//
// A table has a row for each level, whose length is a multiple of kMaxLanes. Entry 1 + j of a row
// belongs to variable j, as column 1 + j of a tile does. So one load serves several variables.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

// One parameter for each level of an effect: its constant, or one of its slopes.
struct Component {
  const std::int32_t* codes = nullptr;  // Each row's level.
  const double* values = nullptr;  // Less `centre`, they multiply a slope. Null for a constant.
  double centre = 0;
  double* table = nullptr;
};

// The normal equations of the effects, with the main effect eliminated. See absorb/solver.hpp.
struct Elimination {
  const std::int64_t* starts = nullptr;  // Of each main level's cells, and then their end.
  const double* weights = nullptr;       // Of the cells; null if all are 1.
  // The main effect's components are orthogonal. Their tables hold sums, in rows of `width`.
  const Component* main = nullptr;
  const double* inverse_norms = nullptr;  // By component, and then by level.
  int main_count = 0, levels = 0, width = 0;
  // The other effects' parameters make one vector, in rows of kMaxLanes. They have no tables.
  const Component* others = nullptr;
  const std::int64_t* firsts = nullptr;  // The first row of each.
  int other_count = 0;
};

struct AbsorbKernels {
  // Writes the rows (1, variables) of an unweighted tile, each times its weight, `width` apart.
  // Adds each column's weighted squares to `squares`.
  void (*weigh_rows)(const Tile& tile, const double* weights, int width, double* rows,
                     double* squares);
  // Adds those rows to the table. One with a negative code is left out.
  void (*scatter)(const Component& to, int count, int width, const double* rows);
  // Takes from each of the tile's rows the sum of its rows of the tables. A negative code gives
  // NaN. `rows` is room for the padded rows.
  void (*subtract)(const Component* from, int components, int width, const Tile& tile,
                   double* rows);
  // Adds the Schur complement's product with `in` to `out`, over main levels [begin, end). If
  // `effects` is not null, the main effect's sums count too, which makes the product that of the
  // whole system at its best main effects. Those go there, in rows of kMaxLanes.
  void (*eliminate)(const Elimination& system, std::int32_t begin, std::int32_t end,
                    const double* in, double* out, double* effects);
};
GRAMIAN_DISPATCH(AbsorbKernels, absorb_kernels)

// The most components that one effect may have: its constant and its slopes.
constexpr int kMostComponents = 16;

}  // namespace gramian
