// The scores of the levels' own coordinates, summed for each pair of a cluster and a level that has
// rows: a sparse matrix of clusters by levels, for each target.
#pragma once

#include <cstdint>
#include <span>

#include "gramian/numeric/matrix.hpp"

namespace gramian {

class LevelCells {
 public:
  explicit LevelCells(int targets) : targets_(targets) {}

  std::vector<std::int32_t> clusters, levels;
  std::vector<double> sums;  // Cells by targets.

  int targets() const { return targets_; }
  // The place for more of a cell's sums, until the next call. A cell may be listed several times.
  double* find(std::int32_t cluster, std::int32_t level);
  // Adds the cells of `other`, where cluster c is codes[c].
  void merge(const LevelCells& other, std::span<const std::int32_t> codes);
  // Lists each cell once, in the order of the levels. The next two need that.
  void compact();

  // For each of `count` levels, the products of its cells with their clusters' `shared` sums, and
  // last with themselves. `totals` is clusters by targets by 1 + `shared`.
  Matrix by_level(int target, int count, const double* totals, int shared) const;
  // The products of every two levels' cells, summed over the clusters.
  Matrix products(int target, int count, int threads) const;

 private:
  void add(std::int32_t cluster, const LevelCells& other, std::size_t cell);
  double sum(std::size_t cell, int target) const { return sums[cell * targets_ + target]; }

  int targets_;
  std::vector<std::size_t> latest_;  // For each cluster, 1 + the last cell listed for it, or 0.
  std::size_t compacted_ = 0;
};

}  // namespace gramian
