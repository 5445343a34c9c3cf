// A bounded number of rows, copied so that they stay in cache.
#pragma once

#include <span>

#include "gramian/input/data.hpp"
#include "gramian/numeric/matrix.hpp"
#include "gramian/numeric/tile.hpp"

namespace gramian::robust {

// The listed rows, none with a missing value, in the types that they had: nothing is rounded.
class Excerpt : public Data {
 public:
  Excerpt(const Data& whole, std::span<const std::int64_t> rows);
  Excerpt(const Excerpt&) = delete;

 private:
  void copy(Column& column, std::span<const std::int64_t> rows);

  std::vector<std::vector<std::byte>> storage_;
};

// All the rows of an excerpt as one tall tile.
class Block : public Tile {
 public:
  Block(const Data& data, WideIn centre);
  Block(const Block&) = delete;

  // At most `count` rows, from `first` on. Both are multiples of kMaxLanes.
  Tile part(int first, int count) const;

 private:
  AlignedVector storage_;
};

}  // namespace gramian::robust
