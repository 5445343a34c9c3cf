// The first pass: each level's sums of the variables.
#pragma once

#include "gramian/absorb/effect.hpp"
#include "gramian/base/matrix.hpp"
#include "gramian/input/data.hpp"

namespace gramian {

struct LevelTotals {
  std::int64_t dropped = 0;      // Rows left out for a missing value or key.
  bool uneven = false;           // As in Moments.
  std::vector<double> centre;    // What was subtracted from each variable.
  std::vector<double> squares;   // Laid out as a table's row.
  std::vector<double> rounding;  // The relative precision of each variable's type.
};

// A table's row has the weight, each variable, and for weighted data the number of rows.
inline int table_width(int variables, bool weighted) {
  return round_up(1 + variables + weighted, kMaxLanes);
}

// Fills the effects' tables, and the weights of `rows` if the data has weights. Every code of a row
// that does not count becomes -1. Throws BadValue.
LevelTotals sum_levels(const Data& data, const KeyedRows& rows, const std::vector<Effect>& effects,
                       int threads);

// Adds the sums of each level of `from` to those of level places[level] of `to`, about the centres
// of `to`. `steps` is laid out as a row: each variable's centre in `from`, less that in `to`.
void add_level_sums(const Effect& to, const Effect& from, const std::int32_t* places,
                    const std::vector<double>& steps);

}  // namespace gramian
