// A bounded number of rows, copied so that they stay in cache.
#pragma once

#include <functional>
#include <span>

#include "gramian/input/tile_reader.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {

// The listed rows, none with a missing value, in the types that they had: nothing is rounded.
class Excerpt : public Data {
 public:
  Excerpt(const Data& whole, std::span<const std::int64_t> rows, int threads);
  Excerpt(Excerpt&&) = default;

 private:
  std::vector<std::vector<std::byte>> storage_;
};

// Calls visit(j) for each column of an excerpt, on threads if the rows are enough.
void for_each_column(int columns, std::int64_t rows, int threads,
                     const std::function<void(int)>& visit);

// All the rows of an excerpt as one tall tile.
class ExcerptBlock : public Tile {
 public:
  ExcerptBlock(const Data& data, WideIn centre);
  ExcerptBlock(const ExcerptBlock&) = delete;

  // At most `count` rows, from `first` on. Both are multiples of kMaxLanes.
  Tile part(int first, int count) const;

  // Calls visit(tile, first_row) for each part.
  template <class Visit>
  void for_each_tile(Visit visit) const {
    checkpoint(std::int64_t{rows} * columns);
    for (int first = 0; first < rows; first += TileReader::kMaxRows) {
      visit(part(first, TileReader::kMaxRows), first);
    }
  }

 private:
  AlignedVector storage_;
};

}  // namespace gramian::robust
