#include "gramian/input/tile_reader.hpp"

#include <cstdlib>
#include <utility>

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

Wide in_ticks(Wide shift, const Column& column) {
  // A shift that was one of the column's values must come back as that very integer.
  const Wide ticks = shift / column.scale;
  const double whole = std::rint(ticks.hi);
  const Wide nearest = exact_sum(whole, std::rint((ticks.hi - whole) + ticks.lo));
  return std::abs((ticks - nearest).hi) <= 0x1p-100 * std::abs(ticks.hi) ? nearest : ticks;
}

GRAMIAN_INLINE Wide in_stored_units(Wide shift, const Column& column) {
  return column.scale.hi == 1 ? shift : in_ticks(shift, column);
}

int suitable_capacity(int columns) {
  constexpr int kTileDoubles = 1 << 15;  // 256 KiB stays in the second-level cache.
  return std::clamp(kTileDoubles / columns, kMaxLanes, 256) / kMaxLanes * kMaxLanes;
}

// How many of `columns`, from the first, are packed floats of one type.
int packed_floats(std::span<const Column> columns) {
  const Type type = columns[0].type;
  const auto packed = [size = element_size(type)](const Segment& segment) {
    return segment.values.stride == size && !segment.mask.data;
  };
  const auto alike = [&](const Column& column) {
    return column.type == type && type <= Type::f32 && column.loadable() && !column.swapped &&
           std::ranges::all_of(column.segments, packed);
  };
  return static_cast<int>(std::ranges::find_if_not(columns, alike) - columns.begin());
}

bool have_one_mask(std::span<const Column> columns) {
  const auto start = reinterpret_cast<std::uintptr_t>(columns[0].segments[0].mask.data);
  for (std::size_t j = 0; j < columns.size(); ++j) {
    const Strided mask = columns[j].segments[0].mask;
    const bool beside = reinterpret_cast<std::uintptr_t>(mask.data) == start + j;
    if (!beside || mask.stride != std::ssize(columns)) return false;
  }
  return true;
}

}  // namespace

TileReader::TileReader(const Data& data, int capacity, Precision precision)
    : data_(data),
      capacity_(capacity > 0 ? capacity : suitable_capacity(1 + data.variables())),
      shifts_(data.variables()),
      stored_shifts_(1 + data.variables()) {
  tile_.columns = 1 + data.variables();
  // An odd number of cache lines apart, so that columns do not compete for one cache set.
  const auto rows = static_cast<int>(std::min<std::int64_t>(capacity_, data.rows));
  tile_.stride = (ceil_div(rows, kMaxLanes) | 1) * kMaxLanes;
  const std::ptrdiff_t size = tile_.stride * tile_.columns;
  storage_ = zeros(precision == Precision::careful ? 2 * size : size);
  tile_.values = storage_.data();
  if (precision == Precision::careful) {
    tile_.low = tile_.values + size;
    zeros_ = WideArray(tile_.columns);
  }
  runs_.reserve(3);
  if (data.weights) add_runs(&*data.weights, 1, 0);
  add_runs(data.x.data(), static_cast<int>(data.x.size()), 1);
  add_runs(data.y.data(), data.targets(), 1 + data.terms());
  if (data.basis) stored_shifts_.set(1, in_stored_units(data.basis->centre, data.x[0]));
}

void TileReader::add_runs(const Column* columns, int count, int slot) {
  for (int j = 0; j < count;) {
    const std::span<const Column> rest(columns + j, columns + count);
    const int alike = tile_.low ? 0 : packed_floats(rest);
    const int width = alike > 1 ? alike : adjacent_columns(rest);
    if (alike > 1) starts_.resize(tile_.columns);
    const std::span<const Column> run(columns + j, width);
    const auto masked = [](const Column& column) { return column.segments[0].mask.data; };
    const bool direct =
        !tile_.low && run[0].loadable() &&
        (width == 1 || alike > 1 || have_one_mask(run) || std::ranges::none_of(run, masked));
    runs_.push_back({columns + j, width, slot + j, direct, alike > 1});
    j += width;
  }
}

void TileReader::set_shifts(WideIn shifts) {
  for (int j = 0; j < data_.variables(); ++j) {
    shifts_.set(j, shifts[j]);
    if (const Column* column = data_.source(j)) {
      stored_shifts_.set(1 + j, in_stored_units(shifts[j], *column));
    }
  }
}

bool TileReader::shift_to_sample(std::int64_t begin, std::int64_t end) {
  constexpr int kSample = 16;
  WideArray shifts(data_.variables());
  set_shifts(shifts.begin());
  int usable[kSample], found = 0;
  std::int64_t first = begin;
  for (int count = std::min(kSample, capacity_); found == 0; count = capacity_) {
    if (first >= end) return false;
    load_unweighted(first, static_cast<int>(std::min<std::int64_t>(count, end - first)));
    for (int i = 0; i < tile_.rows && found < kSample; ++i) {
      if (tile_.column(0)[i] != 0) usable[found++] = i;
    }
    if (found == 0) first += count;
  }
  for (int j = 0; j < data_.variables(); ++j) {
    const double* values = tile_.column(1 + j);
    double mean = 0;
    for (int k = 0; k < found; ++k) mean += values[usable[k]];
    mean /= found;
    int best = usable[0];
    double nearest = kInfinity;
    for (int k = 0; k < found; ++k) {
      const double distance = std::abs(values[usable[k]] - mean);
      best = distance < nearest ? usable[k] : best;
      nearest = std::min(distance, nearest);
    }
    if (tile_.low) {
      shifts.set(j, tile_.wide_column(1 + j)[best]);
    } else {
      const Column* column = data_.source(j);
      const bool stored = column && !column->computed.columns;
      shifts.set(j, stored ? column->at(first + best) : Wide{values[best]});
    }
  }
  set_shifts(shifts.begin());
  return true;
}

bool TileReader::load_segment(const Column& column, const Segment& segment, int slot, int offset) {
  const auto count = static_cast<int>(segment.end - segment.begin);
  double* const out = tile_.column(slot) + offset;
  const bool long_integers = column.native_size() == 8 && column.type != Type::f64;
  const bool fits_a_double =
      !long_integers && column.type != Type::long_double && column.type != Type::wide;
  if (tile_.low) {
    double* const low = tile_.wide_column(slot).lo + offset;
    if (!fits_a_double) {
      column.read_exactly(segment, out, low);
      return false;
    }
    std::fill_n(low, count, 0.0);
    return load_.column(column.type, column.swapped, segment.values, count, {}, 1, out);
  }
  const Wide shift = stored_shifts_[slot];
  if (long_integers || (fits_a_double && column.scale.hi == 1)) {
    return load_.column(column.type, column.swapped, segment.values, count, shift, column.scale.hi,
                        out);
  }
  double low[kMaxRows];
  column.read_exactly(segment, out, low);
  for (int i = 0; i < count; ++i) {
    out[i] = ((out[i] - shift.hi) + (low[i] - shift.lo)) * column.scale.hi;
  }
  return false;
}

void TileReader::seek(Run& run, std::int64_t row) {
  const Segment* const leader = run.columns->segment_at(row);
  run.current = leader->part(row, leader->end);
  for (int j = 0; run.packed && j < run.width; ++j) {
    const Segment* const segment = run.columns[j].segment_at(row);
    starts_[run.slot + j] = segment->values.skip(row - segment->begin).data;
    run.current.end = std::min(run.current.end, segment->end);
  }
}

// These two return true if the values are known to be finite.

bool TileReader::load_directly(const Run& run, std::int64_t first) {
  const Column& leader = run.columns[0];
  const Segment part = run.current.part(first, first + tile_.rows);
  const WideIn shifts = stored_shifts_.begin() + run.slot;
  double* const out = tile_.column(run.slot);
  if (run.packed) {
    if (tile_.rows < kMaxLanes) return load_run(run, first);
    const std::int64_t next = part.end == jump_.first ? jump_.second : part.end;
    return load_.packed(leader.type, &starts_[run.slot], run.width, first - run.current.begin,
                        tile_.rows, next - first, shifts, out, tile_.stride);
  }
  const bool finite =
      run.width == 1
          ? load_.column(leader.type, leader.swapped, part.values, tile_.rows, shifts[0], 1, out)
          : load_.adjacent(leader.type, leader.swapped, part.values, tile_.rows, run.width, shifts,
                           out, tile_.stride);
  if (!part.mask.data) return finite;
  const bool missing =
      run.width > 1 ? apply_masks_side_by_side(part.mask, tile_.rows, run.width, out, tile_.stride)
                    : apply_mask(part, out);
  return finite && !missing;
}

bool TileReader::load_computed(const Run& run, std::int64_t first) {
  const Computed& source = run.columns->computed;
  if (source.columns != computed_.source.columns ||
      source.first_row != computed_.source.first_row) {
    computed_ = {source, source.columns->reader(capacity_)};
  }
  if (!computed_.tile) {
    computed_.tile = &computed_.reader->load(source.first_row + first, tile_.rows);
  }
  const auto values = reinterpret_cast<const std::byte*>(computed_.tile->column(1 + source.index));
  return load_segment(*run.columns, {0, tile_.rows, {values, sizeof(double)}, {}}, run.slot, 0);
}

bool TileReader::load_run(const Run& run, std::int64_t first) {
  const Column& leader = run.columns[0];
  if (leader.computed.columns) return load_computed(run, first);
  const bool long_integers = leader.type == Type::i64 || leader.type == Type::u64;
  const bool together = run.width > 1 && !run.packed && !(tile_.low && long_integers);
  bool finite = true;
  if (together) {
    const WideIn shifts = (tile_.low ? zeros_ : stored_shifts_).begin() + run.slot;
    finite = load_.adjacent(leader.type, leader.swapped, leader.segments[0].values.skip(first),
                            tile_.rows, run.width, shifts, tile_.column(run.slot), tile_.stride);
    if (tile_.low) std::fill_n(tile_.wide_column(run.slot).lo, run.width * tile_.stride, 0.0);
  }
  for (int j = 0; j < run.width; ++j) {
    const Column& column = run.columns[j];
    if (together && !column.segments[0].mask.data) continue;
    column.for_each_segment(first, first + tile_.rows, [&](const Segment& segment) {
      const auto offset = static_cast<int>(segment.begin - first);
      if (!together) finite &= load_segment(column, segment, run.slot + j, offset);
      if (segment.mask.data) finite &= !apply_mask(segment, tile_.column(run.slot + j) + offset);
    });
  }
  return finite;
}

void TileReader::reset_weights() {
  if (data_.weights || ones_ == tile_.rows) return;
  std::fill_n(tile_.column(0), tile_.rows, 1.0);
  if (tile_.low) std::fill_n(tile_.low, tile_.rows, 0.0);
  ones_ = tile_.rows;
}

Tile& TileReader::load_unweighted(std::int64_t first, int count) {
  checkpoint(std::int64_t{count} * tile_.columns * 8);
  tile_.rows = count;
  tile_.padded_rows = round_up(count, kMaxLanes);
  tile_.tally = {};
  computed_.tile = nullptr;
  reset_weights();
  bool finite = true;
  for (Run& run : runs_) {
    bool direct = run.direct && count > 0;
    if (direct && (first < run.current.begin || first >= run.current.end)) seek(run, first);
    direct &= first + count <= run.current.end;
    finite &= direct ? load_directly(run, first) : load_run(run, first);
  }
  for (int j = 0; j < tile_.columns && count < tile_.padded_rows; ++j) {
    for (int i = count; i < tile_.padded_rows; ++i) {
      tile_.column(j)[i] = 0;
      if (tile_.low) tile_.wide_column(j).lo[i] = 0;
    }
  }
  if (!finite) {
    // The columns of the higher powers are not loaded, and hold what the last tile left.
    for (int k = 2; data_.basis && k <= data_.terms(); ++k)
      std::fill_n(tile_.column(k), count, 0.0);
    const int ones = std::exchange(ones_, -1);
    if (!prepare_.sweep(tile_, data_.targets(), data_.drop_missing)) report_fault(first);
    if (tile_.tally.dropped == 0) ones_ = ones;
  }
  if (!data_.weights) {
    tile_.tally.rows = count - tile_.tally.dropped;
    tile_.tally.weight = static_cast<double>(tile_.tally.rows);
  } else if (!prepare_.take_roots(tile_)) {
    report_fault(first);
  }
  if (tile_.low) {
    for (const Run& run : runs_) {
      for (int j = 0; j < run.width && run.slot > 0; ++j) {
        prepare_.shift_carefully(tile_.wide_column(run.slot + j), tile_.padded_rows,
                                 stored_shifts_[run.slot + j], run.columns[j].scale);
      }
    }
  }
  if (data_.basis) prepare_.take_powers(tile_, data_.terms(), data_.basis->gain, shifts_.begin());
  return tile_;
}

Tile& TileReader::load(std::int64_t first, int count) {
  load_unweighted(first, count);
  return weigh();
}

Tile& TileReader::weigh() {
  if (data_.weights || (tile_.low && tile_.tally.rows < tile_.padded_rows)) prepare_.weigh(tile_);
  return tile_;
}

Tile& TileReader::weigh(double* factors) {
  double* const roots = tile_.column(0);
  std::fill(factors + tile_.rows, factors + tile_.padded_rows, 0.0);
  for (int i = 0; i < tile_.padded_rows; ++i) roots[i] *= roots[i] * factors[i];
  ones_ = -1;
  if (!prepare_.take_roots(tile_)) throw std::invalid_argument("a weight factor is negative");
  prepare_.weigh(tile_);
  return tile_;
}

// Finds the tile's first fault in the caller's own numbers.
void TileReader::report_fault(std::int64_t first) const {
  using Fault = BadValue::Fault;
  using Role = BadValue::Role;
  std::optional<BadValue> overflow;
  for (int i = 0; i < tile_.rows; ++i) {
    const std::int64_t row = first + i;
    const double weight = data_.weights ? data_.weights->at(row).hi : 1;
    if (weight < 0) throw BadValue(Fault::negative, Role::weights, 0, row);
    for (const Run& run : runs_) {
      const Role role = run.slot == 0               ? Role::weights
                        : run.slot <= data_.terms() ? Role::x
                                                    : Role::y;
      const int base = role == Role::weights ? 0 : role == Role::x ? 1 : 1 + data_.terms();
      for (int j = 0; j < run.width; ++j) {
        const double value = run.columns[j].at(row).hi;
        const int column = run.slot + j - base;
        if (std::isinf(value)) throw BadValue(Fault::infinite, role, column, row);
        if (std::isnan(value) && weight != 0 && !data_.drop_missing) {
          throw BadValue(Fault::missing, role, column, row);
        }
        if (!overflow && std::isfinite(value) && !std::isfinite(tile_.column(run.slot + j)[i])) {
          overflow.emplace(Fault::magnitude, role, column, row);
        }
      }
    }
  }
  throw overflow.value_or(BadValue(Fault::magnitude, Role::x, 0));
}

}  // namespace gramian
