// The order in which a pass takes the rows: a permutation of blocks that needs no memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <utility>

#include "gramian/base/matrix.hpp"
#include "gramian/base/random.hpp"
#include "gramian/input/range.hpp"

namespace gramian::sgd {

class Order {
 public:
  static constexpr int kMostAtOnce = 256;

  Order(std::int64_t rows, std::int64_t block_rows, bool shuffle, std::uint64_t key)
      : rows_(rows),
        block_rows_(block_rows),
        blocks_(ceil_div(rows, block_rows)),
        shuffle_(shuffle),
        key_(key),
        half_((static_cast<int>(std::bit_width(static_cast<std::uint64_t>(blocks_))) + 1) / 2) {}

  std::int64_t size() const { return blocks_; }
  std::int64_t block_rows() const { return block_rows_; }

  Range operator[](std::int64_t position) const {
    std::int64_t begin;
    first_rows(position, 1, &begin);
    return {begin, std::min(begin + block_rows_, rows_)};
  }

  // Of the blocks at `count` positions from `first` on. Scrambling a number until it is in range
  // permutes the range (Black and Rogaway, 2002). A list of those that are not saves a branch.
  void first_rows(std::int64_t first, int count, std::int64_t* out) const {
    int pending[kMostAtOnce];
    std::iota(pending, pending + count, 0);
    std::iota(out, out + count, first);
    for (int left = shuffle_ ? count : 0; left > 0;) {
      const int tried = std::exchange(left, 0);
      for (std::uint64_t round = 0; round < 4; ++round) {
        for (int k = 0; k < tried; ++k) out[pending[k]] = scramble(out[pending[k]], round);
      }
      for (int k = 0; k < tried; ++k) {
        pending[left] = pending[k];
        left += out[pending[k]] >= blocks_;
      }
    }
    for (int i = 0; i < count; ++i) out[i] *= block_rows_;
  }

  // visit(batch, the end of its block) for the blocks at these positions.
  template <class Visit>
  void for_each_batch(Range positions, std::int64_t batch, Visit visit) const {
    for (std::int64_t at = positions.begin; at < positions.end; ++at) {
      const Range block = (*this)[at];
      for (std::int64_t first = block.begin; first < block.end; first += batch) {
        visit(Range{first, std::min(first + batch, block.end)}, block.end);
      }
    }
  }

 private:
  // One round of a Feistel network, which permutes the numbers of 2 * half_ bits.
  std::int64_t scramble(std::uint64_t index, std::uint64_t round) const {
    const std::uint64_t mask = (std::uint64_t{1} << half_) - 1, low = index & mask;
    const std::uint64_t mixed = (index >> half_) ^ (random_bits(key_, 4 * low + round) & mask);
    return static_cast<std::int64_t>(low << half_ | mixed);
  }

  std::int64_t rows_, block_rows_, blocks_;
  bool shuffle_;
  std::uint64_t key_;
  int half_;
};

}  // namespace gramian::sgd
