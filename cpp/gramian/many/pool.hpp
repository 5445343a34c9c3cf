// The rows of some neighbouring blocks and of their tails, as columns of doubles in the cache.
#pragma once

#include "gramian/many/windows.hpp"

namespace gramian {

// The row at position `origin() + i` has the place i. Tails that begin before the origin follow the
// blocks' own rows, and place -1 holds an absent row.
class Pool {
 public:
  explicit Pool(const Windows& windows)
      : windows_(windows), has_low_(ExactReader::may_have_low(windows.data)) {}

  // Sets each block's `pooled_tail`. Throws BadValue.
  void load(std::span<Block> blocks) {
    std::vector<RowRange> ranges{{blocks.front().ends.begin, blocks.back().ends.end}};
    origin_ = ranges[0].begin;
    std::int64_t size = ranges[0].size();
    for (Block& block : blocks) {
      const bool apart = block.tail.begin < origin_;
      block.pooled_tail = apart ? size : block.tail.begin - origin_;
      if (!apart) continue;
      ranges.push_back(block.tail);
      size += block.tail.size();
    }
    stride_ = ((ceil_div(size, kMaxLanes) + 2) | 1) * kMaxLanes;
    words_.resize(std::max<std::size_t>(words_.size(), columns() * stride_ + kMaxLanes));
    for (int c = 0; c < columns(); ++c) {
      column(c)[-1] = 0;
      std::fill_n(column(c) + size, kMaxLanes, 0.0);  // Kernels read whole registers.
    }
    windows_.timeline.with_rows(windows_.data, ranges, [&](const Data& rows) { copy(rows); });
  }

  std::int64_t origin() const { return origin_; }
  // The weights, the variables, and their low words if there are any.
  int columns() const { return 1 + windows_.data.variables() * (has_low_ ? 2 : 1); }
  const double* column(int c) const { return words_.data() + kMaxLanes + c * stride_; }
  // Columns in that order, which are `stride` apart.
  ExactRows as_rows(const double* first, std::ptrdiff_t stride) const {
    const double* const low = first + (1 + windows_.data.variables()) * stride;
    return {first, first + stride, has_low_ ? low : nullptr, stride, unweighted_};
  }
  // From a position in a block or its tail, to the end of that.
  ExactRows rows(const Block& block, std::int64_t position) const {
    const bool in_tail = position < block.ends.begin;
    const auto place =
        in_tail ? block.pooled_tail + position - block.tail.begin : position - origin_;
    return as_rows(column(0) + place, stride_);
  }

 private:
  double* column(int c) { return words_.data() + kMaxLanes + c * stride_; }

  void copy(const Data& rows) {
    const int variables = rows.variables();
    ExactReader reader(rows);
    unweighted_ = true;
    for (std::int64_t first = 0; first < rows.rows; first += ExactReader::kRows) {
      const auto count =
          static_cast<int>(std::min<std::int64_t>(ExactReader::kRows, rows.rows - first));
      const ExactRows from = reader.load(first, count);
      unweighted_ &= from.unweighted;
      std::copy_n(from.weights, count, column(0) + first);
      for (int j = 0; j < variables; ++j) {
        std::copy_n(from.values + j * from.stride, count, column(1 + j) + first);
        if (!has_low_) continue;
        double* const low = column(1 + variables + j) + first;
        from.low ? std::copy_n(from.low + j * from.stride, count, low)
                 : std::fill_n(low, count, 0.0);
      }
    }
  }

  const Windows& windows_;
  const bool has_low_;
  bool unweighted_ = false;
  std::int64_t origin_ = 0;
  std::ptrdiff_t stride_ = 0;  // An odd number of cache lines.
  Array<double> words_;
};

}  // namespace gramian
