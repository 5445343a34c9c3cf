#include "gramian/many/lacking_levels.hpp"

#include <deque>

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

// For each row, whether it is complete and of positive weight.
std::vector<bool> rows_that_count(const Data& data) {
  std::vector<bool> counts(data.rows);
  TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
    for (int i = 0; i < tile.rows; ++i) counts[first + i] = tile.column(0)[i] > 0;
  });
  return counts;
}

bool lacks(std::int64_t fit, int term, const Moments& moments, const LeastLevels& least,
           std::span<const DummyTerms> categories) {
  const bool all_zero = moments.mean[term].hi == 0 && moments.cross.diagonal(term).hi == 0;
  for (std::size_t k = 0; k < categories.size(); ++k) {
    const DummyTerms& category = categories[k];
    if (category.levels[term] < 0) continue;
    const bool is_baseline = category.relative[term] && category.levels[term] == least[k][fit];
    if (all_zero || is_baseline) return true;
  }
  return false;
}

}  // namespace

LeastLevels least_levels(const Data& data, const KeyCoder& keys,
                         std::span<const DummyTerms> categories) {
  const std::vector<bool> counts = rows_that_count(data);
  std::vector<std::int32_t> groups(data.rows);
  keys.read(0, data.rows, groups.data());
  LeastLevels found;
  for (const DummyTerms& category : categories) {
    checkpoint(data.rows);
    auto& least = found.emplace_back(keys.count(), kNoLevel);
    for (std::int64_t row = 0; row < data.rows; ++row) {
      const std::int32_t group = groups[row];
      if (counts[row] && group >= 0) least[group] = std::min(least[group], category.codes[row]);
    }
  }
  return found;
}

LeastLevels least_levels(const Data& data, const Timeline& timeline,
                         std::span<const DummyTerms> categories) {
  const std::vector<bool> counts = rows_that_count(data);
  LeastLevels found;
  for (const DummyTerms& category : categories) {
    checkpoint(data.rows);
    auto& least = found.emplace_back(timeline.size(), kNoLevel);
    const auto level = [&](std::int64_t position) {
      return category.codes[timeline.row(position)];
    };
    // The window's positions whose level is below that of all later ones.
    std::deque<std::int64_t> lows;
    for (std::int64_t last = 0; last < timeline.size(); ++last) {
      if (counts[timeline.row(last)]) {
        while (!lows.empty() && level(lows.back()) >= level(last)) lows.pop_back();
        lows.push_back(last);
      }
      while (!lows.empty() && lows.front() < timeline.start(last)) lows.pop_front();
      if (!lows.empty()) least[last] = level(lows.front());
    }
  }
  return found;
}

void solve_lacking(std::int64_t fit, const Moments& moments, double count, const LeastLevels& least,
                   ManyResults& results) {
  std::vector<int> kept;
  for (int term = 0; term < moments.terms; ++term) {
    if (!lacks(fit, term, moments, least, results.categories)) kept.push_back(term);
  }
  if (std::ssize(kept) == moments.terms) return;
  results.solve_terms(fit, moments.select(kept), count, kept);
  std::int32_t* baseline = results.baselines + results.slot(fit) * std::ssize(least);
  for (int y = 0; y < moments.targets; ++y) {
    for (const auto& levels : least) *baseline++ = levels[fit];
  }
}

}  // namespace gramian
