#include "gramian/many/groups.hpp"

#include "gramian/many/group_pass.hpp"
#include "gramian/many/rows.hpp"
#include "gramian/parallel/threads.hpp"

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

void fit_singly(const Data& data, const KeyCoder& keys, std::span<const std::int32_t> groups,
                int threads, Results& results) {
  constexpr std::size_t kRunsAtOnce = 1024;  // Each takes a Segment for every column.
  const auto ranges = find_rows(keys, groups);
  const auto count = std::ssize(groups);
  const double cost =
      static_cast<double>(count) *
      (5000 + 5.0 * data.variables() * static_cast<double>(data.rows) / keys.count());
  parallel_for(count, plan_threads(threads, count, cost), [&](int, std::int64_t k) {
    Moments moments(data.terms(), data.targets());
    for (std::span runs = ranges[k]; !runs.empty();) {
      const std::size_t size = std::min(runs.size(), kRunsAtOnce);
      moments.merge(moments_of(data, runs.first(size)));
      runs = runs.subspan(size);
    }
    results.solve(groups[k], std::move(moments));
  });
}

// A long run of wide rows is summed several times faster by the tiled kernels of a single fit,
// which has one thread: so it must not be most of the work.
bool is_quicker_singly(const Data& data, const KeyCoder& keys, std::int32_t group) {
  if (!keys.sorted() || data.variables() < 9) return false;
  const std::int64_t rows = end_of_group(keys, group) - keys.first_rows()[group];
  return rows >= 800 && rows <= data.rows / 8;
}

}  // namespace

void fit_groups(const Data& data, const KeyCoder& keys, int threads, Results& results) {
  std::vector<std::int32_t> open, singles;
  open.reserve(keys.count());
  for (std::int32_t group = 0; group < keys.count(); ++group) {
    const bool in_lanes = results.model.suits_lanes() && !is_quicker_singly(data, keys, group);
    (in_lanes ? open : singles).push_back(group);
  }
  for (Precision precision : {Precision::fast, Precision::careful}) {
    if (open.empty()) break;
    try_groups(data, keys, open, precision, threads, results);
    std::erase_if(open, [&](std::int32_t g) { return results.verdicts[g] != Verdict::doubtful; });
  }
  singles.insert(singles.end(), open.begin(), open.end());
  if (!singles.empty()) fit_singly(data, keys, singles, threads, results);
}

}  // namespace gramian
