#include "gramian/robust/excerpt.hpp"

#include "gramian/input/tile_reader.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {

Excerpt::Excerpt(const Data& whole, std::span<const std::int64_t> listed) : Data(whole) {
  rows = std::ssize(listed);
  for (Column& column : x) copy(column, listed);
  for (Column& column : y) copy(column, listed);
  if (weights) copy(*weights, listed);
}

void Excerpt::copy(Column& column, std::span<const std::int64_t> listed) {
  checkpoint(100 * rows);
  const int size = column.type == Type::bit           ? 1
                   : column.type == Type::f16         ? 2
                   : column.type == Type::long_double ? sizeof(long double)
                                                      : column.native_size();
  std::byte* const start = storage_.emplace_back(rows * size).data();
  std::byte* out = start;
  for (const std::int64_t row : listed) {
    const auto segment = std::ranges::upper_bound(column.segments, row, {}, &Segment::end);
    const Strided at = segment->values.skip(row - segment->begin);
    if (size == 8) {
      std::memcpy(out, at.data, 8);  // A constant size spares the call.
    } else if (column.type == Type::bit) {
      *out = std::byte{at.bit(0)};
    } else {
      std::memcpy(out, at.data, size);
    }
    out += size;
  }
  if (column.type == Type::bit) column.type = Type::u8;
  column.segments = {{0, rows, {start, size}, {}}};
}

Block::Block(const Data& data, WideIn centre) {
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

Tile Block::part(int first, int count) const {
  Tile tile = *this;
  tile.values += first;
  tile.rows = std::min(count, rows - first);
  tile.padded_rows = round_up(tile.rows, kMaxLanes);
  return tile;
}

}  // namespace gramian::robust
