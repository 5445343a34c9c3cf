// The summer of scores that are in clusters.
#include "gramian/inference/sandwich.hpp"

namespace gramian {
namespace {

// Clusters get places in the order in which they are met, and place 0 takes the rows to leave out.
// Or each has the place of its number from the start.
class ClusterSummer final : public ScoreSummer {
 public:
  ClusterSummer(const SandwichPlan& plan, std::span<std::int32_t> table, std::int64_t expected)
      : plan_(plan), sums_(plan, 1), table_(table) {
    if (plan.kind != CovKind::CR3)
      sums_.cluster_sums.reserve((1 + expected) * plan.cluster_width());
  }

  ClusterSummer(const SandwichPlan& plan, std::int32_t count)
      : plan_(plan), sums_(plan, count), by_number_(true) {}

  void add(const ScoreTile& tile) override {
    if (by_number_) {
      place_by_number(tile);
    } else {
      for (int i = 0; i < tile.rows.rows; ++i) places_[i] = place_of(tile.clusters[i]);
    }
    if (plan_.kind == CovKind::CR3) {
      add_to_grams(tile);
    } else {
      add_scores(tile);
    }
    if (plan_.levels > 0) add_to_cells(tile);
    if (tile.probe) add_probe(tile);
    sums_.lacks_probe = !tile.probe;
  }

  Sandwich finish() override {
    const std::size_t count = sums_.clusters.size();
    for (std::size_t k = 1; k < count && !table_.empty(); ++k) table_[sums_.clusters[k]] = 0;
    // Sorting pays only where cells must have been listed several times.
    if (sums_.cells.levels.size() > count * plan_.levels) sums_.cells.compact();
    return std::move(sums_);
  }

 private:
  // A row that does not count adds zeros, wherever it goes.
  void place_by_number(const ScoreTile& tile) {
    const std::ptrdiff_t size = plan_.cluster_width();
    for (int i = 0; i < tile.rows.rows; ++i) {
      const std::int32_t cluster = tile.clusters[i];
      places_[i] = std::max(cluster, 0);
      if (cluster >= 0) sums_.clusters[cluster] = cluster;
      const double* const sums = sums_.cluster_sums.data() + places_[i] * size;
      __builtin_prefetch(sums, 1, 2);
      __builtin_prefetch(sums + size - 1, 1, 2);
    }
  }

  std::int32_t place_of(std::int32_t cluster) {
    if (cluster < 0) return 0;
    if (!table_.empty() && table_[cluster] != 0) return table_[cluster];
    if (sums_.clusters.back() != cluster) sums_.clusters.push_back(cluster);
    const auto last = static_cast<std::int32_t>(sums_.clusters.size()) - 1;
    if (!table_.empty()) table_[cluster] = last;
    return last;
  }

  void add_scores(const ScoreTile& tile) {
    const std::ptrdiff_t size = plan_.cluster_width();
    sums_.cluster_sums.resize(sums_.clusters.size() * size, 0.0);
    double* const sums = sums_.cluster_sums.data();
    std::ptrdiff_t starts[TileReader::kMaxRows];
    for (int i = 0; i < tile.rows.rows; ++i) starts[i] = places_[i] * size;
    for (int y = 0; y < plan_.targets; ++y) {
      const Tile& scores = scores_.scaled(tile.rows, tile.residuals.column(y));
      inference_kernels().scatter(scores, starts, sums + y * plan_.width);
    }
    if (!plan_.whitened) return;
    // The indicators of the levels, level 0's included, are left to the cells.
    Tile rest = tile.rows;
    if (plan_.levels > 0) {
      rest.values += rest.stride;
      rest.columns -= 2;
    }
    alignas(64) double leverage[TileReader::kMaxRows];
    inference_kernels().row_dots(rest, rest, leverage);
    for (int i = 0; i < rest.rows; ++i) sums[starts[i] + size - 1] += leverage[i];
  }

  void add_probe(const ScoreTile& tile) {
    sums_.probe_sums.resize(sums_.clusters.size() * plan_.width, 0.0);
    std::ptrdiff_t starts[TileReader::kMaxRows];
    for (int i = 0; i < tile.rows.rows; ++i) starts[i] = std::ptrdiff_t{places_[i]} * plan_.width;
    inference_kernels().scatter(scores_.scaled(tile.rows, tile.probe), starts,
                                sums_.probe_sums.data());
  }

  void add_to_grams(const ScoreTile& tile) {
    const int shared = plan_.shared(), width = shared + plan_.targets;
    sums_.grams.resize(sums_.clusters.size());
    for (int i = 0; i < tile.rows.rows; ++i) {
      if (places_[i] == 0) continue;
      ClusterGram& gram = sums_.grams[places_[i]];
      gram.waiting.resize(gram.waiting.size() + width);
      double* const row = &gram.waiting.back() + 1 - width;
      for (int j = 0; j < shared; ++j) row[j] = tile.rows.column(j)[i];
      for (int y = 0; y < plan_.targets; ++y) row[shared + y] = tile.residuals.column(y)[i];
      if (std::ssize(gram.waiting) == TileReader::kMaxRows * width) gram.multiply_out(width);
    }
  }

  void add_to_cells(const ScoreTile& tile) {
    const int targets = plan_.targets, crossed = plan_.cell_width() - targets - 1;
    const double *const own = tile.rows.column(plan_.width - 1), *const base = tile.rows.column(0);
    for (int i = 0; i < tile.rows.rows; ++i) {
      if (places_[i] == 0) continue;
      double* const cell = sums_.cells.find(places_[i], tile.levels[i]);
      for (int y = 0; y < targets; ++y) cell[y] += own[i] * tile.residuals.column(y)[i];
      cell[targets] += square(own[i]) + square(base[i]);
      for (int j = 0; j < crossed; ++j) cell[targets + 1 + j] += own[i] * tile.rows.column(j)[i];
    }
  }

  SandwichPlan plan_;
  Sandwich sums_;
  bool by_number_ = false;
  std::span<std::int32_t> table_;  // Each cluster's place, or 0.
  std::int32_t places_[TileReader::kMaxRows];
  TileBuffer scores_;
};

}  // namespace

std::unique_ptr<ScoreSummer> make_cluster_summer(const SandwichPlan& plan,
                                                 std::span<std::int32_t> table,
                                                 std::int64_t expected) {
  return std::make_unique<ClusterSummer>(plan, table, expected);
}

std::unique_ptr<ScoreSummer> make_summer_by_number(const SandwichPlan& plan, std::int32_t count) {
  return std::make_unique<ClusterSummer>(plan, count);
}

}  // namespace gramian
