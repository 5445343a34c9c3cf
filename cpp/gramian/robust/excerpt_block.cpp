#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

ExcerptBlock::ExcerptBlock(const Data& data, WideIn centre) {
  columns = 1 + data.variables();
  rows = static_cast<int>(data.rows);
  padded_rows = round_up(rows, kMaxLanes);
  stride = padded_rows | kMaxLanes;
  storage_.resize(stride * columns);
  values = storage_.data();
  TileReader reader(data);
  reader.set_shifts(centre);
  reader.for_each_tile(0, rows, [&](const Tile& tile, std::int64_t first) {
    for (int j = 0; j < columns; ++j) std::copy_n(tile.column(j), tile.rows, column(j) + first);
  });
}

Tile ExcerptBlock::part(int first, int count) const {
  Tile tile = *this;
  tile.values += first;
  tile.rows = std::min(count, rows - first);
  tile.padded_rows = round_up(tile.rows, kMaxLanes);
  return tile;
}

}  // namespace gramian::robust
