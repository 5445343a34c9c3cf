// Sums for each pair of a cluster and a level that has rows: a sparse table of clusters by levels.
#pragma once

#include <cstdint>
#include <span>

#include "gramian/inference/outer_products.hpp"

namespace gramian {

class LevelCells {
 public:
  LevelCells() = default;
  explicit LevelCells(int width) : width(width) {}

  int width = 0;  // The sums that a cell has.
  Array<std::int32_t> clusters, levels;
  Array<double> sums;

  double* operator[](std::size_t cell) { return &sums[cell * width]; }
  const double* operator[](std::size_t cell) const { return &sums[cell * width]; }
  // The place for more of a cell's sums, until the next call. A cell may be listed several times.
  double* find(std::int32_t cluster, std::int32_t level);
  // Adds the cells of `other`, where cluster c is codes[c].
  void merge(const LevelCells& other, std::span<const std::int32_t> codes);
  // Lists each cell once, in the order of the levels. The next two need that.
  void compact();

  // For each of `count` levels, the products of its cells' sum number `which` with their clusters'
  // vectors, and last with itself.
  Matrix by_level(int which, int count, const Vectors& of_clusters) const;
  // The products of every two levels' sums of that number, added up over the clusters.
  Matrix products(int which, int count, int threads) const;
  // The same cells, with only so many of their sums.
  LevelCells first_sums(int count) const;

 private:
  void add(std::int32_t cluster, const LevelCells& other, std::size_t cell);

  std::vector<std::size_t> latest_;  // For each cluster, 1 + the last cell listed for it, or 0.
  std::size_t compacted_ = 0;
};

// A stable counting sort of keys, with a run for each up to the largest, and `least` runs or more.
struct Runs {
  explicit Runs(std::span<const std::int32_t> keys, std::size_t least = 0);

  std::int64_t count() const { return std::ssize(starts) - 1; }
  // The places that hold a key.
  std::span<const std::size_t> operator[](std::int64_t key) const {
    return {order.data() + starts[key], order.data() + starts[key + 1]};
  }

  std::vector<std::size_t> starts;
  Array<std::size_t> order;
};

}  // namespace gramian
