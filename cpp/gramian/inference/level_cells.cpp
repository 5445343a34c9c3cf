#include "gramian/inference/level_cells.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/residual_reader.hpp"

namespace gramian {
namespace {

constexpr std::size_t kBetweenCheckpoints = 4096;

}  // namespace

Runs::Runs(std::span<const std::int32_t> keys, std::size_t least) : order(keys.size()) {
  starts.resize(2 + std::max(least, keys.empty() ? 0 : std::size_t{1} + std::ranges::max(keys)));
  for (const std::size_t key : keys) ++starts[2 + key];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  for (std::size_t i = 0; i < keys.size(); ++i) {
    order[starts[std::size_t{1} + keys[i]]++] = i;
    if (i % kBetweenCheckpoints == 0) checkpoint(100 * kBetweenCheckpoints);
  }
  starts.pop_back();
}

double* LevelCells::find(std::int32_t cluster, std::int32_t level) {
  if (cluster >= std::ssize(latest_)) latest_.resize(cluster + std::size_t{1});
  std::size_t& latest = latest_[cluster];
  if (latest == 0 || levels[latest - 1] != level) {
    clusters.push_back(cluster);
    levels.push_back(level);
    for (int k = 0; k < width; ++k) sums.push_back(0);
    latest = levels.size();
  }
  return &sums[(latest - 1) * width];
}

void LevelCells::add(std::int32_t cluster, const LevelCells& other, std::size_t cell) {
  double* const to = find(cluster, other.levels[cell]);
  for (int k = 0; k < width; ++k) to[k] += other[cell][k];
  if (cell % kBetweenCheckpoints == 0) checkpoint(100 * kBetweenCheckpoints);
}

void LevelCells::merge(const LevelCells& other, std::span<const std::int32_t> codes) {
  for (std::size_t i = 0; i < other.levels.size(); ++i) add(codes[other.clusters[i]], other, i);
  if (levels.size() > 3 * compacted_ + (1 << 19)) compact();
}

// Taken level by level, a cluster's repeated cells follow each other, and `find` joins those.
void LevelCells::compact() {
  LevelCells sorted(width);
  sorted.clusters.reserve(clusters.size());
  sorted.levels.reserve(levels.size());
  sorted.sums.reserve(sums.size());
  sorted.latest_.resize(latest_.size());
  const Runs runs(levels);
  for (const std::size_t i : runs.order) sorted.add(clusters[i], *this, i);
  *this = std::move(sorted);
  compacted_ = levels.size();
}

Matrix LevelCells::by_level(int which, int count, const Vectors& of_clusters) const {
  const int shared = of_clusters.length;
  Matrix table(count, 1 + shared);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    const double own = (*this)[i][which];
    const double* const total = of_clusters[clusters[i]];
    double* const row = table[levels[i]];
    for (int k = 0; k < shared; ++k) row[k] += own * total[k];
    row[shared] += own * own;
    if (i % kBetweenCheckpoints == 0) checkpoint(kBetweenCheckpoints * (100 + 4 * shared));
  }
  return table;
}

// A cluster of few levels goes pair by pair, and the others as the rows of dense tiles.
Matrix LevelCells::products(int which, int count, int threads) const {
  const Runs runs(clusters);
  const auto is_crowded = [&](std::int64_t cluster) {
    return square(runs[cluster].size()) / 2 > count + product_cost(count);
  };
  std::vector<std::int64_t> crowded;
  for (std::int64_t cluster = 0; cluster < runs.count(); ++cluster) {
    if (is_crowded(cluster)) crowded.push_back(cluster);
  }
  const auto write = [&](std::int64_t first, const Tile& tile) {
    for (int r = 0; r < tile.rows; ++r) {
      for (const std::size_t i : runs[crowded[first + r]])
        tile.column(levels[i])[r] = (*this)[i][which];
    }
  };
  Matrix total = crowded.empty()
                     ? Matrix(count, count)
                     : sum_outer_products(std::ssize(crowded), count, write, nullptr, threads);
  std::vector<std::pair<std::int32_t, double>> row;
  for (std::int64_t cluster = 0; cluster < runs.count(); ++cluster) {
    if (is_crowded(cluster)) continue;
    row.clear();
    for (const std::size_t i : runs[cluster]) {
      const double own = row.emplace_back(levels[i], (*this)[i][which]).second;
      double* const of_level = total[levels[i]];
      for (const auto& [level, value] : row) of_level[level] += own * value;
    }
    checkpoint(20 + 10 * std::ssize(row) * std::ssize(row));
  }
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < i; ++j) total[j][i] = total[i][j];
    checkpoint(20 * i);
  }
  return total;
}

LevelCells LevelCells::first_sums(int count) const {
  LevelCells kept(count);
  kept.clusters = clusters;
  kept.levels = levels;
  kept.sums.resize(levels.size() * count);
  for (std::size_t i = 0; i < levels.size(); ++i) {
    for (int k = 0; k < count; ++k) kept[i][k] = (*this)[i][k];
  }
  return kept;
}

}  // namespace gramian
