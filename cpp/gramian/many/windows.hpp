// The rows are cut into blocks no longer than the window. The windows that end in one block share
// a middle of whole blocks, which short windows lack; before it lies a tail that they leave row by
// row. Middles are merged from the blocks' moments.
#pragma once

#include <functional>

#include "gramian/many/rows.hpp"

namespace gramian {

// One ends at each row.
class Windows {
 public:
  // Sums the middles. Throws BadValue.
  Windows(const Data& data, std::int64_t length, std::int64_t first_wanted, int threads);

  const Data& data;
  const std::int64_t length;
  const std::int64_t first_wanted;  // Windows that end before this row are rejected.
  const int block;                  // In rows.
  const std::int64_t middle;        // In blocks.

  bool expanding() const { return length == data.rows; }
  std::int64_t blocks() const { return ceil_div(data.rows, block); }
  int tail() const { return expanding() ? 0 : static_cast<int>(length - 1 - middle * block); }

  const Moments& middle_moments(std::int64_t b) const { return middles_[middle > 0 ? b : 0]; }
  RowRange middle_rows(std::int64_t b) const {
    return {std::max<std::int64_t>(b - middle, 0) * block, b * block};
  }
  // The rows that are in all of the windows that end at `ends`.
  RowRange shared_by(RowRange ends) const {
    return {std::max<std::int64_t>(ends.end - length, 0), ends.begin + 1};
  }

  using Visit = std::function<void(std::int64_t end, Moments moments)>;
  // Visits some windows of one block with their moments, by summing the rows that they share and
  // then each half of them in the same way: a row is summed once for each halving.
  void halve(std::span<const std::int64_t> ends, const Visit& visit) const;

 private:
  void sum_middles(int threads);
  void halve(std::span<const std::int64_t> ends, const Visit& visit, Moments moments,
             RowRange summed) const;

  std::vector<Moments> middles_;
};

}  // namespace gramian
