#include "gramian/robust/excerpt.hpp"

#include "gramian/parallel/threads.hpp"

namespace gramian::robust {

namespace {

// Points the column at a copy of the listed rows, and returns that.
std::vector<std::byte> copy_rows(Column& column, std::span<const std::int64_t> listed) {
  const std::int64_t rows = std::ssize(listed);
  checkpoint(100 * rows);
  const int size = column.type == Type::bit           ? 1
                   : column.type == Type::f16         ? 2
                   : column.type == Type::long_double ? sizeof(long double)
                                                      : column.native_size();
  std::vector<std::byte> copy(rows * size);
  std::byte* out = copy.data();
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
  column.segments = {{0, rows, {copy.data(), size}, {}}};
  return copy;
}

}  // namespace

Excerpt::Excerpt(const Data& whole, std::span<const std::int64_t> listed, int threads)
    : Data(whole) {
  rows = std::ssize(listed);
  std::vector<Column*> columns;
  for (Column& column : x) columns.push_back(&column);
  for (Column& column : y) columns.push_back(&column);
  if (weights) columns.push_back(&*weights);
  storage_.resize(columns.size());
  for_each_column(std::ssize(columns), rows, threads,
                  [&](int j) { storage_[j] = copy_rows(*columns[j], listed); });
}

// Neighbours share cache lines, so each task takes several.
void for_each_column(int columns, std::int64_t rows, int threads,
                     const std::function<void(int)>& visit) {
  constexpr int kTogether = 8;
  const int tasks = ceil_div(columns, kTogether);
  parallel_for(tasks, plan_threads(threads, tasks, 2.0 * columns * rows),
               [&](int, std::int64_t task) {
                 const int first = static_cast<int>(task) * kTogether;
                 for (int j = first; j < std::min(first + kTogether, columns); ++j) visit(j);
               });
}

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
