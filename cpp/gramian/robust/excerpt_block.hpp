// A bounded number of rows, copied so that they stay in cache.
#pragma once

#include "gramian/base/interrupt.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian::robust {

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
