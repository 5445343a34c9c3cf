#include "gramian/many/rows.hpp"

#include "gramian/input/excerpt.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// A tile holds the weights' rounded roots. As one more target, the weights themselves come too.
Data with_weights_as_target(Data data) {
  if (data.weights) data.y.push_back(*data.weights);
  return data;
}

bool has_long_fractions(const Column& column) {
  return column.scale.hi != 1 || column.type == Type::long_double;
}

bool has_long_integers(const Column& column) {
  return column.native_size() == 8 && column.type != Type::f64;
}

bool any_variable(const Data& data, bool (*test)(const Column&)) {
  return std::ranges::any_of(data.x, test) || std::ranges::any_of(data.y, test);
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

ExactReader::ExactReader(const Data& data) : data_(with_weights_as_target(data)) {
  const bool careful = any_variable(data, has_long_fractions);
  reader_.emplace(data_, kRows, careful ? Precision::careful : Precision::fast);
}

bool ExactReader::may_have_low(const Data& data) {
  return any_variable(data, has_long_fractions) || any_variable(data, has_long_integers);
}

bool ExactReader::has_rounded_integers(const Tile& tile) const {
  const int variables = data_.variables() - data_.weights.has_value();
  double large = 0;  // A double, so that the loop is vectorised.
  for (int j = 0; j < variables; ++j) {
    if (!has_long_integers(*data_.source(j))) continue;
    for (const double value : std::span(tile.column(1 + j), tile.rows)) {
      if (std::abs(value) >= 0x1p53) large = 1;
    }
  }
  return large != 0;
}

ExactRows ExactReader::load(std::int64_t first, int count) {
  const Tile& tile = reader_->load_unweighted(first, count);
  if (!tile.low && has_rounded_integers(tile)) {
    reader_.emplace(data_, kRows, Precision::careful);
    return load(first, count);
  }
  return {tile.column(data_.weights ? tile.columns - 1 : 0), tile.column(1),
          tile.low ? tile.wide_column(1).lo : nullptr, tile.stride,
          !data_.weights && tile.tally.rows == count};
}

Data pick(const Data& data, std::span<const RowRange> ranges) {
  Data picked{0, {}, {}, {}, {}, data.drop_missing};
  for (const RowRange& range : ranges) picked.rows += range.size();
  picked.x.reserve(data.x.size());
  for (const Column& column : data.x) picked.x.push_back(pick(column, ranges));
  for (const Column& column : data.y) picked.y.push_back(pick(column, ranges));
  if (data.weights) picked.weights = pick(*data.weights, ranges);
  return picked;
}

Moments moments_of(const Data& data, std::span<const RowRange> ranges, int threads) {
  std::int64_t count = 0;
  for (const RowRange& range : ranges) count += range.size();
  // Many short ranges are quicker to copy together than to read as a segment each.
  const bool scattered = ranges.size() > 2 && count < 8 * std::ssize(ranges);
  if (!scattered) return accumulate(pick(data, ranges), threads);
  std::vector<std::int64_t> rows;
  rows.reserve(count);
  for (const RowRange& range : ranges) {
    for (std::int64_t row = range.begin; row < range.end; ++row) rows.push_back(row);
  }
  return accumulate(Excerpt(data, rows, 1), threads);
}

void throw_first_fault(const Data& data, const BadValue& fault) {
  if (fault.row >= 0)
    TileReader(data).for_each_tile(0, data.rows, [](const Tile&, std::int64_t) {});
  throw BadValue(fault.fault, fault.role, fault.column);
}

}  // namespace gramian
