#include "gramian/many/lacking_levels.hpp"

#include <deque>

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

constexpr std::int32_t kNoLevel = std::numeric_limits<std::int32_t>::max();

// For each row, whether it is complete and of positive weight.
std::vector<bool> rows_that_count(const Data& data) {
  std::vector<bool> counts(data.rows);
  TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
    for (int i = 0; i < tile.rows; ++i) counts[first + i] = tile.column(0)[i] > 0;
  });
  return counts;
}

}  // namespace

LackingLevels LackingLevels::of_groups(const Data& data, const KeyCoder& keys,
                                       ManyResults& results) {
  const std::vector<bool> counts = rows_that_count(data);
  std::vector<std::int32_t> groups(data.rows);
  keys.read(0, data.rows, groups.data());
  LackingLevels found(results);
  for (const DummyTerms& category : results.categories) {
    checkpoint(data.rows);
    auto& least = found.least_levels_.emplace_back(keys.count(), kNoLevel);
    for (std::int64_t row = 0; row < data.rows; ++row) {
      const std::int32_t group = groups[row];
      if (counts[row] && group >= 0) least[group] = std::min(least[group], category.codes[row]);
    }
  }
  return found;
}

LackingLevels LackingLevels::of_windows(const Data& data, std::int64_t length,
                                        ManyResults& results) {
  const std::vector<bool> counts = rows_that_count(data);
  LackingLevels found(results);
  for (const DummyTerms& category : results.categories) {
    checkpoint(data.rows);
    auto& least = found.least_levels_.emplace_back(data.rows, kNoLevel);
    std::deque<std::int64_t>
        lows;  // The window's rows whose level is below that of all later ones.
    for (std::int64_t row = 0; row < data.rows; ++row) {
      if (counts[row]) {
        while (!lows.empty() && category.codes[lows.back()] >= category.codes[row]) lows.pop_back();
        lows.push_back(row);
      }
      if (!lows.empty() && lows.front() <= row - length) lows.pop_front();
      if (!lows.empty()) least[row] = category.codes[lows.front()];
    }
  }
  return found;
}

bool LackingLevels::lacks(std::int64_t fit, int term, const Moments& moments) const {
  const bool all_zero = moments.mean[term].hi == 0 && moments.cross.diagonal(term).hi == 0;
  for (std::size_t k = 0; k < least_levels_.size(); ++k) {
    const DummyTerms& category = results_.categories[k];
    if (category.levels[term] < 0) continue;
    const bool is_baseline =
        category.relative[term] && category.levels[term] == least_levels_[k][fit];
    if (all_zero || is_baseline) return true;
  }
  return false;
}

void LackingLevels::solve(std::int64_t fit, const Moments& moments) const {
  std::vector<int> kept;
  for (int term = 0; term < moments.terms; ++term) {
    if (!lacks(fit, term, moments)) kept.push_back(term);
  }
  if (std::ssize(kept) < moments.terms) results_.solve_terms(fit, moments.select(kept), kept);
}

}  // namespace gramian
