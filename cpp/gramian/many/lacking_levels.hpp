// Fits whose rows lack a level of a category. Each is solved without the terms that a single fit of
// its rows would not have: the dummies of the levels that it lacks and, if the baseline is among
// them, those of the first level that it has, which takes the baseline's place.
#pragma once

#include "gramian/keys/key_coder.hpp"
#include "gramian/many/results.hpp"
#include "gramian/many/rows.hpp"

namespace gramian {

class LackingLevels {
 public:
  static LackingLevels of_groups(const Data& data, const KeyCoder& keys, ManyResults& results);
  static LackingLevels of_windows(const Data& data, std::int64_t length, ManyResults& results);

  // Solves a fit that had no full rank, if it lacks a level. Throws BadValue.
  void solve(std::int64_t fit, const Moments& moments) const;

 private:
  explicit LackingLevels(ManyResults& results) : results_(results) {}

  bool lacks(std::int64_t fit, int term, const Moments& moments) const;

  ManyResults& results_;
  // For each category and fit, the least level among the rows that count.
  std::vector<std::vector<std::int32_t>> least_levels_;
};

}  // namespace gramian
