// Which rows each window holds. The rows are put in the order of their groups, and a *position* is
// a place in that order. A window ends at each position, and their starts never decrease.
#pragma once

#include "gramian/input/excerpt.hpp"
#include "gramian/many/rows.hpp"

namespace gramian {

// Times are in the ticks of the rows' times.
struct WindowRule {
  std::int64_t rows;          // The most that a window holds.
  std::int64_t least_length;  // A window of fewer rows, usable or not, is not fitted.
  std::uint64_t span;         // A window's rows are younger than this, unless it is 0.
  double halflife;            // Infinite if nothing is discounted. Otherwise no row may leave.
  bool in_time;               // Whether the span or the halflife is a time.

  bool decays() const { return halflife != kInfinity; }
};

class Timeline {
 public:
  // `groups` has each row's code, below `count`, or a negative one to leave the row out. It and
  // `times` may be null, and must outlive this. Throws std::invalid_argument if times go back.
  Timeline(std::int64_t rows, const std::int32_t* groups, std::int32_t count,
           const std::int64_t* times, const WindowRule& rule, int threads);

  const WindowRule rule;

  // The rows that are left out have the positions from here on.
  std::int64_t size() const { return size_; }
  // Each position's row. Null if they are the same.
  const std::int64_t* order() const { return order_.empty() ? nullptr : order_.data(); }
  std::int64_t row(std::int64_t position) const {
    return order_.empty() ? position : order_[position];
  }
  std::int64_t start(std::int64_t position) const {
    return starts_.empty() ? std::max<std::int64_t>(position + 1 - rule.rows, 0)
                           : starts_[position];
  }
  // Where a position's group ends.
  std::int64_t group_end(std::int64_t position) const {
    return *std::ranges::upper_bound(bounds_, position);
  }
  // The time or the rows between two positions of a group, as the rule counts.
  std::uint64_t age(std::int64_t older, std::int64_t newer) const {
    if (!rule.in_time) return newer - older;
    return static_cast<std::uint64_t>(times_[newer]) - static_cast<std::uint64_t>(times_[older]);
  }
  double discount(std::uint64_t age) const {
    return std::exp2(-static_cast<double>(age) / rule.halflife);
  }

  // Returns use(data) for the rows at some positions, one after another.
  template <class Use>
  auto with_rows(const Data& data, std::span<const RowRange> ranges, Use use) const {
    if (order_.empty()) return use(pick(data, ranges));
    std::vector<std::int64_t> rows;
    for (const RowRange& range : ranges) {
      rows.insert(rows.end(), order_.begin() + range.begin, order_.begin() + range.end);
    }
    return use(Excerpt(data, rows, 1));
  }

 private:
  void sort(const std::int32_t* groups, std::int32_t count, int threads);
  void find_starts(RowRange positions);

  std::int64_t size_;
  std::vector<std::int64_t> bounds_;  // Where each group begins, and where the last ends.
  Array<std::int64_t> order_, starts_, sorted_times_;
  const std::int64_t* times_;  // By position, if the rule is in time.
};

// For each row, the one that is `lag` earlier in its group, or -1.
void find_earlier_rows(std::int64_t rows, const std::int32_t* groups, std::int32_t count,
                       std::int64_t lag, std::int64_t* earlier, int threads);

}  // namespace gramian
