// From the levels' sums to each level's effect on each variable, without a look at the rows.
//
// The effect with the most parameters is the main one. Given the others it is a mean in each level,
// so it is eliminated exactly. The others solve its Schur complement by conjugate gradients, for
// kMaxLanes variables at a time. That matrix is never formed: a product is one sweep of the cells.
#pragma once

#include "gramian/absorb/cells.hpp"

namespace gramian {

struct SolvedEffects {
  // The largest norm, among the variables, of the level means of their residuals, over their own.
  double error = 0;
  // For each effect: by component and then by level, whether the level's rows determine it.
  std::vector<std::vector<std::uint8_t>> determined;
};

// Replaces the effects' sums by their parameters. `squares` is laid out as a row of those tables,
// and is 0 in the entries that are no variables. `counts` is the entry that counts rows.
SolvedEffects solve_effects(GroupedCells& cells, const std::vector<Effect>& effects,
                            std::span<const double> squares, int counts, int threads);

}  // namespace gramian
