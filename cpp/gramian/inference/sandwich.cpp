#include "gramian/inference/sandwich.hpp"

#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"
#include "gramian/inference/outer_products.hpp"

namespace gramian {
namespace {

// Fewer rows than this are not worth a tile.
constexpr int kLeastMultiplied = 32;

void merge_windows(const SandwichPlan& plan, WindowSums& first, const WindowSums& second) {
  if (plan.lags == 0) return add_to(first.products, second.products);
  if (plan.levels > 0) return join_pairs(first, second, plan.lags);
  WindowSummer summer(plan.width, plan.lags);
  summer.add_sums(first);
  summer.add_sums(second);
  first = summer.finish();
}

void merge_rows(Sandwich& total, const Sandwich& part) {
  if (total.windows.empty()) {
    total.windows = part.windows;
    total.by_level = part.by_level;
    return;
  }
  for (std::size_t y = 0; y < part.windows.size(); ++y) {
    merge_windows(total.plan, total.windows[y], part.windows[y]);
    if (!part.by_level.empty()) add_to(total.by_level[y], part.by_level[y]);
  }
}

// `places` has, for each of the part's, its place in the total or -1.
void merge_clusters(Sandwich& total, const Sandwich& part, std::span<const std::int32_t> places) {
  constexpr std::size_t kAhead = 16;
  const SandwichPlan& plan = total.plan;
  const std::ptrdiff_t size = plan.cluster_width();
  for (std::size_t k = 0; k < places.size(); ++k) {
    const std::int32_t place = places[k];
    if (place < 0) continue;
    total.clusters.at(place) = place;
    if (plan.kind == CovKind::CR3) {
      total.grams[place].merge(part.grams[k], plan.shared() + plan.targets);
      continue;
    }
    if (k + kAhead < places.size() && places[k + kAhead] >= 0) {
      const double* const later = total.cluster_sums.data() + places[k + kAhead] * size;
      __builtin_prefetch(later, 1);
      __builtin_prefetch(later + size - 1, 1);
    }
    const double* const from = &part.cluster_sums[k * size];
    double* const to = &total.cluster_sums[place * size];
    for (std::ptrdiff_t j = 0; j < size; ++j) to[j] += from[j];
  }
  total.cells.merge(part.cells, places);
  if (total.lacks_probe || part.probe_sums.empty()) return;
  total.probe_sums.resize(total.clusters.size() * plan.width, 0.0);
  for (std::size_t k = 0; k < part.probe_sums.size() / plan.width; ++k) {
    for (int j = 0; j < plan.width && places[k] >= 0; ++j) {
      total.probe_sums[std::size_t(places[k]) * plan.width + j] +=
          part.probe_sums[k * plan.width + j];
    }
  }
}

}  // namespace

void ClusterGram::merge(const ClusterGram& other, int width) {
  waiting.insert(waiting.end(), other.waiting.begin(), other.waiting.end());
  if (std::ssize(waiting) >= std::int64_t{width} * std::max(width, kLeastMultiplied)) {
    multiply_out(width);
  }
  if (other.products.rows() == 0) return;
  if (products.rows() == 0) products = Matrix(width, width);
  add_to(products, other.products);
}

void ClusterGram::multiply_out(int width) {
  if (products.rows() == 0) products = Matrix(width, width);
  const std::int64_t rows = std::ssize(waiting) / width;
  if (rows > 0)
    add_to(products, sum_outer_products({waiting.data(), rows, width, width}, nullptr, 1));
  waiting = std::vector<double>();
}

Sandwich::Sandwich(const SandwichPlan& plan, std::int32_t cluster_count)
    : plan(plan), clusters(cluster_count, -1), cells(plan.cell_width()) {
  if (plan.kind == CovKind::CR3) {
    grams.resize(cluster_count);
  } else {
    cluster_sums = zeros(std::size_t(cluster_count) * plan.cluster_width());
  }
}

std::int64_t Sandwich::cluster_count() const {
  return std::ranges::count_if(clusters, [](int number) { return number >= 0; });
}

Vectors Sandwich::cluster_scores(int y) const {
  return {cluster_sums.data() + y * plan.width, std::ssize(clusters), plan.shared(),
          plan.cluster_width()};
}

void Sandwich::merge(const Sandwich& other, std::span<const std::int32_t> places) {
  if (other.plan != plan) throw std::invalid_argument("sums of another shape");
  blind.add(other.blind);
  cleared |= other.cleared;
  lacks_probe |= other.lacks_probe;
  if (!plan.clustered()) return merge_rows(*this, other);
  if (places.empty()) return merge_clusters(*this, other, other.clusters);
  std::vector<std::int32_t> renumbered = other.clusters;
  for (std::int32_t& cluster : renumbered) {
    if (cluster >= std::ssize(places)) throw std::invalid_argument("a cluster has no place");
    if (cluster >= 0) cluster = places[cluster];
  }
  merge_clusters(*this, other, renumbered);
}

Sandwich joined(const std::vector<const Sandwich*>& parts,
                const std::vector<std::span<const std::int32_t>>& places, std::int32_t count) {
  Sandwich total(parts[0]->plan, count);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    total.merge(*parts[k], places[k]);
    checkpoint(std::ssize(parts[k]->cluster_sums));
  }
  total.cells.compact();
  return total;
}

}  // namespace gramian
