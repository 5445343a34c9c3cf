#include "gramian/many/rows.hpp"

#include <cstring>

#include "gramian/moments/accumulate.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

// A tile holds the weights' rounded roots. As one more target, the weights themselves come too.
Data with_weights_as_target(Data data) {
  if (data.weights) data.y.push_back(*data.weights);
  return data;
}

Column pick(const Column& column, std::span<const RowRange> ranges) {
  Column picked{column.type, column.swapped, column.scale, {}};
  picked.segments.reserve(ranges.size());
  std::int64_t rows = 0;
  for (const RowRange& range : ranges) {
    column.for_each_segment(range.begin, range.end, [&](Segment segment) {
      segment.end += rows - segment.begin;
      segment.begin = rows;
      rows = segment.end;
      picked.segments.push_back(segment);
    });
  }
  return picked;
}

// Many short ranges are quicker to copy together than to read as a segment each.
// `storage` has 8 bytes for each of their rows.
Column gather(const Column& column, std::span<const RowRange> ranges, std::byte* storage) {
  const Strided from = column.segments[0].values;
  std::int64_t rows = 0;
  if (column.segments.size() > 1 || column.segments[0].mask.data ||
      !visit_native(column.type, [&]<class T>(T) {
        std::byte* next = storage;
        for (std::size_t k = 0; k < ranges.size(); ++k) {
          const RowRange range = ranges[k], soon = ranges[std::min(k + 32, ranges.size() - 1)];
          __builtin_prefetch(from.data + soon.begin * from.stride);
          for (std::int64_t row = range.begin; row < range.end; ++row, next += sizeof(T)) {
            std::memcpy(next, from.data + row * from.stride, sizeof(T));
          }
        }
        rows = (next - storage) / sizeof(T);
      })) {
    return pick(column, ranges);
  }
  return {
      column.type, column.swapped, column.scale, {{0, rows, {storage, column.native_size()}, {}}}};
}

}  // namespace

ExactReader::ExactReader(const Data& data)
    : data_(with_weights_as_target(data)),
      reader_(data_, kRows, has_low(data) ? Precision::careful : Precision::fast) {}

bool ExactReader::has_low(const Data& data) {
  const auto long_values = [](const Column& column) {
    return column.scale.hi != 1 || column.type == Type::long_double ||
           (column.native_size() == 8 && column.type != Type::f64);
  };
  return std::ranges::any_of(data.x, long_values) || std::ranges::any_of(data.y, long_values);
}

ExactRows ExactReader::load(std::int64_t first, int count) {
  const Tile& tile = reader_.load_unweighted(first, count);
  return {tile.column(data_.weights ? tile.columns - 1 : 0), tile.column(1),
          tile.low ? tile.wide_column(1).lo : nullptr, tile.stride,
          !data_.weights && tile.tally.rows == count};
}

PickedRows::PickedRows(const Data& data, std::span<const RowRange> ranges)
    : Data{0, {}, {}, {}, {}, data.drop_missing} {
  for (const RowRange& range : ranges) rows += range.size();
  const bool scattered = ranges.size() > 2 && rows < 8 * std::ssize(ranges);
  if (scattered) storage_.resize(rows * (data.variables() + 1));
  std::int64_t used = 0;
  const auto take = [&](const Column& column) {
    if (!scattered) return pick(column, ranges);
    checkpoint(10 * rows);
    return gather(column, ranges, reinterpret_cast<std::byte*>(storage_.data() + rows * used++));
  };
  x.reserve(data.x.size());
  for (const Column& column : data.x) x.push_back(take(column));
  for (const Column& column : data.y) y.push_back(take(column));
  if (data.weights) weights = take(*data.weights);
}

Moments moments_of(const Data& data, std::span<const RowRange> ranges, int threads) {
  return accumulate(PickedRows(data, ranges), threads);
}

void throw_first_fault(const Data& data, const BadValue& fault) {
  if (fault.row >= 0)
    TileReader(data).for_each_tile(0, data.rows, [](const Tile&, std::int64_t) {});
  throw BadValue(fault.fault, fault.role, fault.column);
}

}  // namespace gramian
