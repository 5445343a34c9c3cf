// The windows are cut into blocks, such that all of a block's hold its first row. Before that row
// lies a tail, which they leave row by row. Long windows also share a middle between the two, whose
// moments are merged from those of short pieces.
#pragma once

#include <functional>

#include "gramian/many/timeline.hpp"
#include "gramian/streams/summary.hpp"

namespace gramian {

// In positions.
struct Block {
  RowRange tail, ends;
  std::int64_t first_wanted;     // Windows that end before this are rejected.
  std::int64_t pooled_tail = 0;  // Where a Pool has put the tail.

  RowRange middle() const { return {tail.end, ends.begin}; }
};

class Windows {
 public:
  // Sums the middles. A task is to have blocks for so many `lanes`. Throws BadValue.
  Windows(const Data& data, const Timeline& timeline, int lanes, int threads);

  const Data& data;
  const Timeline& timeline;

  // Tasks are cut by shape alone.
  std::int64_t tasks() const { return ceil_div(timeline.size(), task_size_); }
  std::vector<Block> blocks(std::int64_t task) const;

  // With a halflife, it is discounted as at its last row.
  const Summary& middle(const Block& block) const;
  // The rows that are in all of the windows that end at `ends`.
  RowRange shared_by(RowRange ends) const { return {timeline.start(ends.end - 1), ends.begin + 1}; }

  using Visit = std::function<void(std::int64_t end, Summary summary)>;
  // Visits some windows of one block with their moments, by summing the rows that they share and
  // then each half of them in the same way: a row is summed once for each halving.
  void halve(const Block& block, std::span<const std::int64_t> ends, const Visit& visit) const;

 private:
  Block block_at(std::int64_t first, std::int64_t limit) const;
  Summary sum(std::span<const RowRange> ranges) const;
  Summary sum_discounted(RowRange range) const;
  Summary joined(Summary older, const Summary& newer) const {
    return join(std::move(older), newer, timeline.rule.halflife);
  }
  void sum_middles(std::span<const RowRange> ranges, int threads);
  void halve(std::span<const std::int64_t> ends, const Visit& visit, Summary summary,
             RowRange summed) const;

  const Summary none_;
  const std::int64_t longest_;  // Of a block, and of the rows that leave during it.
  const std::int64_t task_size_;
  std::vector<std::int64_t> middle_ends_;
  std::vector<Summary> middles_;
};

}  // namespace gramian
