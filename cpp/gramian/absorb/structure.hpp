// What the pattern of the cells says of the effects: which rows tell nothing, and which levels
// cannot be compared.
#pragma once

#include "gramian/absorb/cells.hpp"

namespace gramian {

// Takes each row that is alone in a level out of the cells, the tables of sums and the variables'
// `squares`, until none is left. `counts` is the entry of a table's row that counts rows. With
// `frequency`, a row that weighs more than 1 is not alone. Returns how many went.
std::int64_t drop_singletons(GroupedCells& cells, const std::vector<Effect>& effects, int counts,
                             bool frequency, std::span<double> squares);

// The connected sets of two effects' levels, where a cell connects its two.
struct Sets {
  int first = 0, second = 0;  // The effects.
  std::int32_t count = 0;
  // If there are several, the set of each of those effects' levels; -1 for a level without cells.
  std::vector<std::int32_t> of_first, of_second;
};

// For each pair of effects.
std::vector<Sets> connected_sets(const GroupedCells& cells, const std::vector<Effect>& effects,
                                 int counts, int threads);

}  // namespace gramian
