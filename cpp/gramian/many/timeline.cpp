#include "gramian/many/timeline.hpp"

#include <string>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

constexpr std::int64_t kStretch = 1 << 16;  // Rows between checkpoints.

// Calls visit(range) for the stretches of [0, rows), on any thread.
template <class Visit>
void for_each_stretch(std::int64_t rows, int threads, Visit visit) {
  const std::int64_t tasks = ceil_div(rows, kStretch);
  parallel_for(tasks, plan_threads(threads, tasks, 2.0 * rows), [&](int, std::int64_t task) {
    checkpoint(8 * kStretch);
    visit(RowRange{task * kStretch, std::min((task + 1) * kStretch, rows)});
  });
}

void check_order(std::int64_t rows, const std::int32_t* groups, std::int32_t count,
                 const std::int64_t* times) {
  std::vector<std::int64_t> latest(count, kNotATime);
  for (std::int64_t row = 0; row < rows; ++row) {
    if (row % kStretch == 0) checkpoint(8 * kStretch);
    const std::int32_t group = groups ? groups[row] : 0;
    if (group < 0 || std::exchange(latest[group], times[row]) <= times[row]) continue;
    throw std::invalid_argument(
        "the times are out of order: row " + std::to_string(row) +
        " is earlier than the row before" +
        (count > 1 ? " it in its group; sort the rows by time"
                   : " it; sort the rows by time, or pass by= if they are of several groups"));
  }
}

}  // namespace

Timeline::Timeline(std::int64_t rows, const std::int32_t* groups, std::int32_t count,
                   const std::int64_t* times, const WindowRule& given, int threads)
    : rule(given), size_(rows), bounds_{0, rows}, times_(times) {
  if (times) check_order(rows, groups, count, times);
  if (groups) sort(groups, count, threads);
  if (!groups && rule.span == 0) return;
  starts_.resize(size_);
  for_each_stretch(size_, threads, [&](RowRange positions) { find_starts(positions); });
}

// A stable counting sort, in which each thread counts and then places a share of the rows.
void Timeline::sort(const std::int32_t* groups, std::int32_t count, int threads) {
  const std::int64_t rows = size_;
  const int shares = plan_threads(threads, 1 + rows / (8 * (count + std::int64_t{1})), 5.0 * rows);
  std::vector<std::vector<std::int64_t>> next(shares, std::vector<std::int64_t>(count + 1));
  const auto for_each_row = [&](auto visit) {
    parallel_for(shares, shares, [&](int, std::int64_t share) {
      std::int64_t* const mine = next[share].data();
      const std::int64_t end = rows * (share + 1) / shares;
      for (std::int64_t row = rows * share / shares; row < end; ++row) {
        if (row % kStretch == 0) checkpoint(8 * kStretch);
        visit(row, mine[groups[row] < 0 ? count : groups[row]]);
      }
    });
  };
  for_each_row([](std::int64_t, std::int64_t& seen) { ++seen; });
  bounds_.clear();
  for (std::int64_t group = 0, position = 0; group <= count; ++group) {
    bounds_.push_back(position);
    for (auto& mine : next) position += std::exchange(mine[group], position);
  }
  size_ = bounds_.back();
  if (size_ == rows && std::is_sorted(groups, groups + rows)) return;
  order_.resize(rows);
  if (rule.in_time) sorted_times_.resize(rows);
  for_each_row([&](std::int64_t row, std::int64_t& position) {
    if (rule.in_time) sorted_times_[position] = times_[row];
    order_[position++] = row;
  });
  times_ = sorted_times_.data();
}

void Timeline::find_starts(RowRange positions) {
  for (std::int64_t last = positions.begin; last < positions.end;) {
    const auto bound = std::ranges::upper_bound(bounds_, last);
    const std::int64_t end = std::min(*bound, positions.end);
    std::int64_t first = bound[-1];
    if (rule.span == 0) {
      for (; last < end; ++last) starts_[last] = std::max(last + 1 - rule.rows, first);
      continue;
    }
    const auto too_old = [&](const std::int64_t& time) {
      return age(&time - times_, last) >= rule.span;
    };
    first = std::partition_point(times_ + first, times_ + last, too_old) - times_;
    for (; last < end; ++last) {
      while (too_old(times_[first])) ++first;
      starts_[last] = first;
    }
  }
}

void find_earlier_rows(std::int64_t rows, const std::int32_t* groups, std::int32_t count,
                       std::int64_t lag, std::int64_t* earlier, int threads) {
  const Timeline timeline(rows, groups, count, nullptr, {lag + 1, 1, 0, kInfinity, false}, threads);
  for_each_stretch(rows, threads, [&](RowRange positions) {
    for (std::int64_t i = positions.begin; i < positions.end; ++i) {
      const bool found = i < timeline.size() && timeline.start(i) == i - lag;
      earlier[timeline.row(i)] = found ? timeline.row(i - lag) : -1;
    }
  });
}

}  // namespace gramian
