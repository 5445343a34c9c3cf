#include "gramian/many/groups.hpp"

#include <numeric>

#include "gramian/base/threads.hpp"
#include "gramian/many/group_pass.hpp"
#include "gramian/many/lacking_levels.hpp"

namespace gramian {
namespace {

// The rows of each of some groups, as runs of neighbours.
std::vector<std::vector<RowRange>> find_rows(const KeyCoder& keys,
                                             std::span<const std::int32_t> groups) {
  std::vector<std::vector<RowRange>> ranges(groups.size());
  if (keys.sorted()) {
    for (std::size_t k = 0; k < groups.size(); ++k) {
      ranges[k] = {{keys.first_rows()[groups[k]], end_of_group(keys, groups[k])}};
    }
    return ranges;
  }
  const std::vector<std::int32_t> places = places_of(keys, groups);
  constexpr std::int64_t kBlock = 1024;
  std::int32_t codes[kBlock];
  for (std::int64_t first = 0; first < keys.rows(); first += kBlock) {
    const std::int64_t end = std::min(first + kBlock, keys.rows());
    keys.read(first, end - first, codes);
    for (std::int64_t row = first; row < end; ++row) {
      const std::int32_t place = places[1 + codes[row - first]];
      if (place < 0) continue;
      auto& runs = ranges[place];
      if (runs.empty() || runs.back().end != row) runs.push_back({row, row});
      ++runs.back().end;
    }
  }
  return ranges;
}

void sum_singly(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                int threads, const VisitGroup& visit) {
  constexpr std::size_t kRunsAtOnce = 1024;  // Each takes a Segment for every column.
  const auto ranges = find_rows(keys, groups);
  const auto count = std::ssize(groups);
  const double cost =
      static_cast<double>(count) *
      (5000 + 5.0 * data.variables() * static_cast<double>(data.rows) / keys.count());
  const int workers = plan_threads(threads, count, cost);
  parallel_for(count, workers, [&](int, std::int64_t k) {
    Moments moments(data.terms(), data.targets());
    for (std::span runs = ranges[k]; !runs.empty();) {
      const std::size_t size = std::min(runs.size(), kRunsAtOnce);
      moments.merge(moments_of(data, runs.first(size), workers > 1 ? 1 : threads));
      runs = runs.subspan(size);
    }
    visit(groups[k], std::move(moments));
  });
}

void refit_lacking_levels(const Data& data, const KeyCoder& keys, int threads,
                          ManyResults& results) {
  std::vector<std::int64_t> failed;
  results.list(FitStatus::no_fit, 0, keys.count(), failed);
  if (failed.empty()) return;
  const LeastLevels least = least_levels(data, keys, results.categories);
  sum_singly(data, keys, std::vector<std::int32_t>(failed.begin(), failed.end()), threads,
             [&](std::int32_t group, const Moments& moments) {
               solve_lacking(group, moments, static_cast<double>(moments.rows), least, results);
             });
}

}  // namespace

void visit_groups(const Data& data, const KeyCoder& keys, int threads, const VisitGroup& visit) {
  std::vector<std::int32_t> groups(keys.count());
  std::iota(groups.begin(), groups.end(), 0);
  if (groups.empty()) return;
  const bool suits_lanes = data.variables() <= ManyModel::kMaxLaneVariables;
  (suits_lanes ? sum_groups : sum_singly)(data, keys, groups, threads, visit);
}

void fit_groups(const Data& data, const KeyCoder& keys, int threads, ManyResults& results) {
  std::vector<std::int32_t> open(keys.count());
  std::iota(open.begin(), open.end(), 0);
  for (Precision precision : {Precision::fast, Precision::careful}) {
    if (open.empty() || !results.model.suits_lanes()) break;
    try_groups(data, keys, open, precision, threads, results);
    std::erase_if(open, [&](std::int32_t g) { return results.status(g) != FitStatus::doubtful; });
  }
  if (!open.empty()) {
    sum_singly(data, keys, open, threads, [&](std::int32_t group, Moments moments) {
      const auto rows = static_cast<double>(moments.rows);
      results.solve(group, std::move(moments), rows);
    });
  }
  if (!results.categories.empty()) refit_lacking_levels(data, keys, threads, results);
}

}  // namespace gramian
