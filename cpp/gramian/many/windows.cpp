#include "gramian/many/windows.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// A longer block spreads the cost of its moments; a shorter one stays in the cache.
std::int64_t longest_block(std::int64_t window, int variables) {
  const std::int64_t longest =
      std::clamp(std::max(16384 / (variables + 1), 16 * variables), 1024, 4096);
  return window <= longest * 3 / 2 ? window : longest;  // The first needs no moments.
}

// Blocks of many sizes need more of themselves to keep the lanes full.
std::int64_t task_size(const Timeline& timeline, std::int64_t block, int lanes, int variables) {
  const bool uniform = timeline.rule.span == 0 && timeline.group_end(0) == timeline.size();
  const std::int64_t least = std::max((1 << 17) / (variables * variables), 1);
  return round_up(least, block * lanes * (uniform ? 1 : 4));
}

Summary discounted(const Data& data, std::span<const double> discounts) {
  Summary summary{accumulate(data, 1, [&](std::int64_t first, int count, double* factors) {
    std::copy_n(discounts.begin() + first, count, factors);
  })};
  if (!data.weights) {
    summary.count = summary.moments.weight.hi;
    return summary;
  }
  TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
    for (int i = 0; i < tile.rows; ++i) {
      if (tile.column(0)[i] > 0) summary.count += discounts[first + i];
    }
  });
  return summary;
}

}  // namespace

Windows::Windows(const Data& source, const Timeline& line, int lanes, int threads)
    : data(source),
      timeline(line),
      none_{Moments(data.terms(), data.targets())},
      longest_(longest_block(timeline.rule.rows, data.variables())),
      task_size_(task_size(timeline, longest_, lanes, data.variables())) {
  if (timeline.rule.rows <= longest_) return;
  std::vector<std::vector<RowRange>> of_tasks(tasks());
  const int workers = plan_threads(threads, tasks(), static_cast<double>(timeline.size()) / 10);
  parallel_for(tasks(), workers, [&](int, std::int64_t task) {
    for (const Block& block : blocks(task)) {
      if (block.middle().size() > 0) of_tasks[task].push_back(block.middle());
    }
  });
  std::vector<RowRange> ranges;
  for (const auto& more : of_tasks) ranges.insert(ranges.end(), more.begin(), more.end());
  if (!ranges.empty()) sum_middles(ranges, threads);
}

Block Windows::block_at(std::int64_t first, std::int64_t limit) const {
  const WindowRule& rule = timeline.rule;
  const std::int64_t start = timeline.start(first);
  std::int64_t end = std::min(first + longest_, limit);
  if (rule.span > 0) {
    const std::int64_t latest = std::min(first, start + longest_), most = end;
    for (end = first + 1; end < most && timeline.start(end) <= latest;) ++end;
  }
  // A few rows that never leave are quicker to sum with the tail, which has no discounts.
  const std::int64_t last_start = timeline.start(end - 1);
  const bool has_middle = rule.decays() || (rule.rows > longest_ && first - last_start > longest_);
  return {{start, has_middle ? last_start : first},
          {first, end},
          std::clamp(start + rule.least_length - 1, first, end)};
}

std::vector<Block> Windows::blocks(std::int64_t task) const {
  checkpoint(task_size_);
  std::vector<Block> found;
  const std::int64_t limit = std::min((task + 1) * task_size_, timeline.size());
  for (std::int64_t first = task * task_size_; first < limit;) {
    const std::int64_t end = std::min(limit, timeline.group_end(first));
    for (; first < end; first = found.back().ends.end) found.push_back(block_at(first, end));
  }
  return found;
}

const Summary& Windows::middle(const Block& block) const {
  if (block.middle().size() == 0) return none_;
  return middles_[std::ranges::lower_bound(middle_ends_, block.ends.begin) - middle_ends_.begin()];
}

// With a halflife only the last range may have rows.
Summary Windows::sum(std::span<const RowRange> ranges) const {
  if (timeline.rule.decays()) return sum_discounted(ranges.back());
  return timeline.with_rows(data, ranges,
                            [](const Data& rows) { return summarise(rows, kInfinity, 1); });
}

// A summary's length is by how much it ages the rows before it.
Summary Windows::sum_discounted(RowRange range) const {
  const auto within_reach = [&](std::int64_t older, std::int64_t newer) {
    return static_cast<double>(timeline.age(older, newer)) <
           kBlockHalflives * timeline.rule.halflife;
  };
  Summary total = none_;
  for (RowRange part{0, range.begin}; part.end < range.end;) {
    part.begin = part.end++;
    while (part.end < range.end && within_reach(part.begin, part.end)) ++part.end;
    std::vector<double> discounts;
    for (std::int64_t i = part.begin; i < part.end; ++i) {
      discounts.push_back(timeline.discount(timeline.age(i, part.end - 1)));
    }
    Summary summary = timeline.with_rows(
        data, {&part, 1}, [&](const Data& rows) { return discounted(rows, discounts); });
    const std::int64_t before = std::max(part.begin - 1, timeline.start(part.begin));
    summary.length = static_cast<std::int64_t>(timeline.age(before, part.end - 1));
    total = joined(std::move(total), summary);
  }
  return total;
}

// The middles' ends cut the rows into pieces. A middle is a suffix of the pieces before a pivot,
// joined with a prefix of those after it; when it has passed the pivot, its end becomes the next.
void Windows::sum_middles(std::span<const RowRange> ranges, int threads) {
  std::vector<std::int64_t> cuts;
  for (const RowRange& range : ranges) {
    cuts.insert(cuts.end(), {range.begin, range.end});
    middle_ends_.push_back(range.end);
  }
  std::ranges::sort(cuts);
  cuts.erase(std::unique(cuts.begin(), cuts.end()), cuts.end());
  std::vector<Summary> pieces(cuts.size() - 1);
  const double cost = static_cast<double>(cuts.back() - cuts[0]) * data.variables();
  const auto count = std::ssize(pieces);
  parallel_for(count, plan_threads(threads, count, cost), [&](int, std::int64_t k) {
    const RowRange piece{cuts[k], cuts[k + 1]};
    const auto next_middle = std::ranges::upper_bound(ranges, piece.begin, {}, &RowRange::end);
    if (next_middle->begin <= piece.begin) pieces[k] = sum({&piece, 1});
  });
  Summary prefix;
  std::int64_t pivot = 0, next = 0;
  for (const RowRange& range : ranges) {
    const std::int64_t first = std::ranges::lower_bound(cuts, range.begin) - cuts.begin();
    const std::int64_t end = std::ranges::lower_bound(cuts, range.end) - cuts.begin();
    if (first >= pivot) {
      for (std::int64_t k = end - 2; k >= first; --k) {
        checkpoint(20 * none_.moments.cross.size());
        pieces[k] = joined(std::move(pieces[k]), pieces[k + 1]);
      }
      pivot = next = end;
      prefix = none_;
    }
    for (; next < end; ++next) prefix = joined(std::move(prefix), pieces[next]);
    middles_.push_back(joined(pieces[first], prefix));
    checkpoint(60 * none_.moments.cross.size());
  }
}

void Windows::halve(const Block& block, std::span<const std::int64_t> ends,
                    const Visit& visit) const {
  if (!ends.empty()) halve(ends, visit, middle(block), block.middle());
}

void Windows::halve(std::span<const std::int64_t> ends, const Visit& visit, Summary summary,
                    RowRange summed) const {
  const RowRange shared = shared_by({ends.front(), ends.back() + 1});
  summary = joined(std::move(summary), sum(shared.around(summed)));
  if (ends.size() == 1) return visit(ends[0], std::move(summary));
  halve(ends.first(ends.size() / 2), visit, summary, shared);
  halve(ends.subspan(ends.size() / 2), visit, std::move(summary), shared);
}

}  // namespace gramian
