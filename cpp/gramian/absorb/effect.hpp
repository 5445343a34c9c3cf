// An absorbed effect, as views of the caller's memory.
#pragma once

#include <vector>

#include "gramian/absorb/kernels.hpp"

namespace gramian {

// A table for its constant and then one for each slope, side by side. A row holds a level's sums,
// or in the end the level's effect on each variable.
struct Effect {
  std::int32_t levels = 0;
  int width = 0;
  std::vector<double> centres;  // Of the slopes' variables.
  double* tables = nullptr;

  int components() const { return 1 + static_cast<int>(centres.size()); }
  std::int64_t parameters() const { return std::int64_t{components()} * levels; }
  double* row(int component, std::int64_t level) const {
    return tables + (std::int64_t{component} * levels + level) * width;
  }
};

// What the effects need to know of some rows, or of cells: rows that are alike in all of it.
struct KeyedRows {
  std::int64_t count = 0;
  std::vector<std::int32_t*> codes;   // For each effect. -1 leaves the row out.
  std::vector<const double*> slopes;  // The variables of the slopes, effect by effect.
  double* weights = nullptr;          // Null if all are 1.
};

// Those of all the effects, for the rows from `first`.
inline void list_components(const std::vector<Effect>& effects, const KeyedRows& rows,
                            std::int64_t first, std::vector<Component>& components) {
  components.clear();
  auto values = rows.slopes.begin();
  for (std::size_t e = 0; e < effects.size(); ++e) {
    const Effect& effect = effects[e];
    components.push_back({rows.codes[e] + first, nullptr, 0, effect.tables});
    for (int c = 1; c < effect.components(); ++c) {
      components.push_back(
          {rows.codes[e] + first, *values++ + first, effect.centres[c - 1], effect.row(c, 0)});
    }
  }
}

}  // namespace gramian
