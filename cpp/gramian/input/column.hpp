// A view of one column of the caller's memory. It owns nothing.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "gramian/input/element.hpp"

namespace gramian {

// Element i is at data + i * stride; in a bitmap it is bit number first_bit + i.
struct Strided {
  const std::byte* data = nullptr;
  std::ptrdiff_t stride = 0;
  std::int64_t first_bit = -1;  // Negative unless this is a bitmap.

  bool is_bitmap() const { return first_bit >= 0; }
  Strided skip(std::int64_t count) const {
    if (!data) return *this;
    return is_bitmap() ? Strided{data, 0, first_bit + count}
                       : Strided{data + count * stride, stride};
  }
  bool bit(std::int64_t i) const {
    return (std::to_integer<int>(data[(first_bit + i) >> 3]) >> ((first_bit + i) & 7)) & 1;
  }
};

// Consecutive rows in one buffer. An array is one segment; an Arrow column may be many.
struct Segment {
  std::int64_t begin = 0, end = 0;
  Strided values;
  // Optional. Bytes that are nonzero where a value is missing (NumPy), or a bitmap that is zero
  // there (Arrow).
  Strided mask;

  Segment part(std::int64_t from, std::int64_t to) const {
    return {from, to, values.skip(from - begin), mask.skip(from - begin)};
  }
};

// Most columns have one segment, which is held in place: to allocate for each column would take
// longer than the arithmetic of a small call.
class Segments {
 public:
  Segments() = default;
  Segments(std::initializer_list<Segment> all) {
    for (const Segment& segment : all) push_back(segment);
  }

  std::size_t size() const { return several_.empty() ? any_ : several_.size(); }
  bool empty() const { return !any_; }
  const Segment* begin() const { return several_.empty() ? &first_ : several_.data(); }
  const Segment* end() const { return begin() + size(); }
  const Segment& operator[](std::size_t i) const { return begin()[i]; }
  Segment& operator[](std::size_t i) { return several_.empty() ? first_ : several_[i]; }

  void reserve(std::size_t count) { several_.reserve(count); }
  void push_back(const Segment& segment) {
    if (!std::exchange(any_, true)) return void(first_ = segment);
    if (several_.empty()) several_.push_back(first_);
    several_.push_back(segment);
  }

 private:
  Segment first_;
  bool any_ = false;
  std::vector<Segment> several_;
};

class ComputedColumns;

// Where a computed column finds its values. Its type is f64, and its one segment has no data.
struct Computed {
  const ComputedColumns* columns = nullptr;
  int index = 0;
  std::int64_t first_row = 0;
};

struct Column {
  Type type = Type::f64;
  bool swapped = false;  // Stored in the other byte order.
  Wide scale{1};         // A value is the stored number times this: a time's tick, in user units.
  Segments segments;
  Computed computed{};  // Only `at`, `slice`, a TileReader and an Excerpt take such a column.

  // The exact value, NaN where it is missing. Slow: loops go through a TileReader.
  Wide at(std::int64_t row) const;
  // Rows [begin, end), renumbered from 0.
  Column slice(std::int64_t begin, std::int64_t end) const;
  // The relative error with which the type holds a number.
  double rounding() const;
  // Bytes an element; 0 for the types that the processor does not read directly.
  int native_size() const;

  // Whether this holds numbers that a load kernel takes as they are.
  bool loadable() const {
    return (type < Type::time || type == Type::f16) && scale.hi == 1 && !computed.columns;
  }
  // Whether this is one buffer of numbers that the processor reads directly, masked or not.
  bool plain() const { return segments.size() == 1 && type < Type::time && !swapped && loadable(); }
  bool plain_floats() const { return plain() && type <= Type::f32 && !segments[0].mask.data; }

  // The segment that holds a row, or the end of them all.
  const Segment* segment_at(std::int64_t row) const {
    return std::partition_point(segments.begin(), segments.end(),
                                [row](const Segment& s) { return s.end <= row; });
  }

  // Calls visit(segment) for the parts of the segments that make up rows [begin, end).
  template <class Visit>
  void for_each_segment(std::int64_t begin, std::int64_t end, Visit visit) const {
    for (auto segment = segment_at(begin); segment != segments.end() && segment->begin < end;
         ++segment) {
      visit(segment->part(std::max(begin, segment->begin), std::min(end, segment->end)));
    }
  }

  // The stored numbers of a segment exactly, before `scale` and without regard to the mask.
  void read_exactly(const Segment& segment, double* hi, double* lo) const;
};

// How many of `columns`, from the first, lie side by side in memory, as in a C-order array.
int adjacent_columns(std::span<const Column> columns);

// Sets to NaN the values that the segment's mask marks as missing. True if there are any.
bool apply_mask(const Segment& segment, double* values);
// The same for `width` columns, `stride` apart, whose masks are one array of bytes in C order.
bool apply_masks_side_by_side(const Strided& mask, int rows, int width, double* values,
                              std::ptrdiff_t stride);

}  // namespace gramian
