#include "gramian/many/rows.hpp"

#include "gramian/moments/accumulate.hpp"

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

Moments moments_of(const Data& data, std::span<const RowRange> ranges) {
  Data picked{0, {}, {}, {}, {}, data.drop_missing};
  for (const RowRange& range : ranges) picked.rows += range.end - range.begin;
  picked.x.reserve(data.x.size());
  for (const Column& column : data.x) picked.x.push_back(pick(column, ranges));
  for (const Column& column : data.y) picked.y.push_back(pick(column, ranges));
  if (data.weights) picked.weights = pick(*data.weights, ranges);
  return accumulate(picked, 1);
}

void throw_first_fault(const Data& data, const BadValue& fault) {
  if (fault.row >= 0)
    TileReader(data).for_each_tile(0, data.rows, [](const Tile&, std::int64_t) {});
  throw BadValue(fault.fault, fault.role, fault.column);
}

}  // namespace gramian
