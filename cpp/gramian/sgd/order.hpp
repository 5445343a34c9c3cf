// The order in which a pass takes the rows: a permutation of blocks that needs no memory.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "gramian/numeric/matrix.hpp"
#include "gramian/numeric/random.hpp"

namespace gramian::sgd {

struct Block {
  std::int64_t begin, end;
};

class Order {
 public:
  Order(std::int64_t rows, std::int64_t block_rows, bool shuffle, std::uint64_t key)
      : rows_(rows),
        block_rows_(block_rows),
        blocks_(ceil_div(rows, block_rows)),
        shuffle_(shuffle),
        key_(key),
        half_((static_cast<int>(std::bit_width(static_cast<std::uint64_t>(blocks_))) + 1) / 2) {}

  std::int64_t size() const { return blocks_; }

  Block operator[](std::int64_t position) const {
    const std::int64_t begin = (shuffle_ ? permute(position) : position) * block_rows_;
    return {begin, std::min(begin + block_rows_, rows_)};
  }

  // visit(batch, the end of its block) for the blocks at these positions.
  template <class Visit>
  void for_each_batch(Block positions, std::int64_t batch, Visit visit) const {
    for (std::int64_t at = positions.begin; at < positions.end; ++at) {
      const Block block = (*this)[at];
      for (std::int64_t first = block.begin; first < block.end; first += batch) {
        visit(Block{first, std::min(first + batch, block.end)}, block.end);
      }
    }
  }

 private:
  // A Feistel network permutes the numbers of 2 * half_ bits. Applying it until the result is in
  // range permutes the range (Black and Rogaway, 2002).
  std::int64_t permute(std::uint64_t index) const {
    const std::uint64_t mask = (std::uint64_t{1} << half_) - 1;
    do {
      for (std::uint64_t round = 0; round < 4; ++round) {
        const std::uint64_t low = index & mask;
        index = low << half_ | ((index >> half_) ^ (random_bits(key_, 4 * low + round) & mask));
      }
    } while (index >= static_cast<std::uint64_t>(blocks_));
    return static_cast<std::int64_t>(index);
  }

  std::int64_t rows_, block_rows_, blocks_;
  bool shuffle_;
  std::uint64_t key_;
  int half_;
};

}  // namespace gramian::sgd
