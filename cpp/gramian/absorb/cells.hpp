// Which levels occur together. Once the levels have their sums, nothing else of the rows is needed.
#pragma once

#include <optional>
#include <span>

#include "gramian/absorb/effect.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/base/pages.hpp"

namespace gramian {

// As KeyedRows, with memory of its own.
struct Cells {
  std::vector<Array<std::int32_t>> codes;
  std::vector<Array<double>> slopes;
  Array<double> weights;  // Empty if all are 1.

  double weight(std::int64_t cell) const { return weights.empty() ? 1 : weights[cell]; }
};

// Cells in the order of the main effect's levels. That effect needs no codes.
struct GroupedCells : Cells {
  int main = 0;
  Array<std::int64_t> starts;  // Of each level's cells, and then their end.

  std::int32_t groups() const { return static_cast<std::int32_t>(starts.size() - 1); }
  std::int64_t count() const { return starts.back(); }
  std::int32_t code(int effect, std::int32_t group, std::int64_t cell) const {
    return effect == main ? group : codes[effect][cell];
  }
  // Calls visit(group, cell) for each cell.
  template <class Visit>
  void for_each(Visit visit) const;
  // The bounds, as groups, of parts for threads. Each has `least` cells, unless there is only one.
  std::vector<std::int32_t> cut(std::int64_t least) const;
  // `listed` is in ascending order.
  void remove(std::span<const std::int64_t> listed);
};

// One cell for each distinct row of the blocks. Empty if that would not halve their number.
std::optional<Cells> merge_equal(std::span<const KeyedRows> blocks);

// The slopes' variables become relative to their centres.
GroupedCells group_cells(std::span<const KeyedRows> blocks, const std::vector<Effect>& effects,
                         int threads);

template <class Visit>
void GroupedCells::for_each(Visit visit) const {
  for (std::int32_t group = 0; group < groups(); ++group) {
    const std::int64_t end = starts[group + 1];
    for (std::int64_t cell = starts[group]; cell < end; ++cell) visit(group, cell);
    if (group % 1024 == 0) checkpoint(4096 * (1 + count() / groups()));
  }
}

}  // namespace gramian
