// Columns that have no memory of their own: a TileReader has them computed, a tile at a time.
#pragma once

#include <memory>

#include "gramian/linalg/tile.hpp"

namespace gramian {

class ComputedColumns {
 public:
  // One reader serves one thread.
  class Reader {
   public:
    virtual ~Reader() = default;
    // Column 1 + j of the tile has the values of column j, with NaN where they are missing.
    virtual const Tile& load(std::int64_t first, int count) = 0;
  };

  virtual ~ComputedColumns() = default;
  // For tiles of up to `capacity` rows.
  virtual std::unique_ptr<Reader> reader(int capacity) const = 0;
};

}  // namespace gramian
