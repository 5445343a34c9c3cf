#include "gramian/input/column.hpp"

#include <bit>

#include "gramian/input/computed.hpp"

namespace gramian {
namespace {

Wide from_long_double(long double value) {
  const double hi = static_cast<double>(value);
  return {hi, std::isfinite(hi) ? static_cast<double>(value - hi) : 0};
}

// Most values are present, so masks are read a word at a time where they can be.
constexpr bool kLittle = std::endian::native == std::endian::little;

// The next tile's part of a mask, which need not be valid memory.
void ask_for(const std::byte* mask, std::int64_t offset) {
  __builtin_prefetch(
      reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(mask) + offset));
}

template <class Visit>
void for_each_nonzero(const std::byte* bytes, std::int64_t count, Visit visit) {
  std::int64_t i = 0;
  for (; kLittle && i + 8 <= count; i += 8) {
    if (i % 64 == 0) ask_for(bytes, count + i);
    std::uint64_t word = read<std::uint64_t>(bytes + i);
    for (; word; word &= word - 1) visit(i + std::countr_zero(word) / 8);
  }
  for (; i < count; ++i) {
    if (bytes[i] != std::byte{0}) visit(i);
  }
}

}  // namespace

void Column::read_exactly(const Segment& segment, double* hi, double* lo) const {
  const Strided from = segment.values;
  const auto fill = [&](auto element) {
    for (std::int64_t i = 0; i < segment.end - segment.begin; ++i) {
      const Wide value = element(from.data + i * from.stride, i);
      hi[i] = value.hi;
      lo[i] = value.lo;
    }
  };
  const bool native = visit_native(type, [&]<class T>(T) {
    fill([&](const std::byte* at, std::int64_t) {
      const T value = read<T>(at, swapped);
      if constexpr (kLongInteger<T>) {
        if (type == Type::time && static_cast<std::int64_t>(value) == kNotATime) return Wide{kNaN};
        const Wide parts = halves(value);
        return exact_sum(parts.hi, parts.lo);
      } else {
        return Wide{static_cast<double>(value)};
      }
    });
  });
  if (native) return;
  fill([&](const std::byte* at, std::int64_t i) {
    if (type == Type::bit) return Wide{static_cast<double>(from.bit(i))};
    if (type == Type::wide) return Wide{read<double>(at), read<double>(at + sizeof(double))};
    if (type == Type::f16) return Wide{static_cast<double>(read<Half>(at, swapped))};
    return from_long_double(read<long double>(at, swapped));
  });
}

Wide Column::at(std::int64_t row) const {
  if (computed.columns) {
    const auto reader = computed.columns->reader(1);
    return {reader->load(computed.first_row + row, 1).column(1 + computed.index)[0]};
  }
  Wide value;
  for_each_segment(row, row + 1, [&](const Segment& segment) {
    read_exactly(segment, &value.hi, &value.lo);
    apply_mask(segment, &value.hi);
  });
  return scale.hi == 1 ? value : value * scale;
}

Column Column::slice(std::int64_t begin, std::int64_t end) const {
  Column part{type, swapped, scale, {}, computed};
  part.computed.first_row += begin;
  for_each_segment(begin, end, [&](const Segment& segment) {
    part.segments.push_back(
        {segment.begin - begin, segment.end - begin, segment.values, segment.mask});
  });
  return part;
}

double Column::rounding() const {
  if (type == Type::f64) return 0x1p-53;
  if (type == Type::f32) return 0x1p-24;
  if (type == Type::f16) return 0x1p-11;
  if (type == Type::long_double) return std::numeric_limits<long double>::epsilon() / 2;
  return 0x1p-100;  // Integers are exact; this covers the rounding of their means.
}

int Column::native_size() const { return type == Type::f16 ? 0 : element_size(type); }

int adjacent_columns(std::span<const Column> columns) {
  const Column& first = columns[0];
  const auto whole = [](const Column& column) {
    return column.segments.size() == 1 && column.loadable();
  };
  if (!whole(first)) return 1;
  const Strided a = first.segments[0].values;
  const std::intptr_t size = element_size(first.type);
  const auto beside = [&](int j) {
    if (!whole(columns[j]) || columns[j].type != first.type || columns[j].swapped != first.swapped)
      return false;
    const Strided b = columns[j].segments[0].values;
    const auto gap =
        reinterpret_cast<std::intptr_t>(b.data) - reinterpret_cast<std::intptr_t>(a.data);
    return a.stride == b.stride && gap == j * size;
  };
  int width = 1;
  while (width < std::ssize(columns) && beside(width)) ++width;
  return width;
}

bool apply_masks_side_by_side(const Strided& mask, int rows, int width, double* values,
                              std::ptrdiff_t stride) {
  bool any = false;
  for_each_nonzero(mask.data, std::int64_t{rows} * width, [&](std::int64_t i) {
    values[i % width * stride + i / width] = kNaN;
    any = true;
  });
  return any;
}

bool apply_mask(const Segment& segment, double* values) {
  const Strided mask = segment.mask;
  if (!mask.data) return false;
  const std::int64_t count = segment.end - segment.begin;
  bool any = false;
  const auto set_missing = [&](std::int64_t i) {
    values[i] = kNaN;
    any = true;
  };
  std::int64_t i = 0;
  if (mask.is_bitmap()) {
    for (; kLittle && i + 64 <= count; i += 56) {
      const std::int64_t bit = mask.first_bit + i;
      std::uint64_t missing = (~read<std::uint64_t>(mask.data + bit / 8) >> bit % 8) << 8 >> 8;
      for (; missing; missing &= missing - 1) set_missing(i + std::countr_zero(missing));
    }
    for (; i < count; ++i) {
      if (!mask.bit(i)) set_missing(i);
    }
    return any;
  }
  if (mask.stride == 1) for_each_nonzero(mask.data, i = count, set_missing);
  for (; i < count; ++i) {
    if (mask.data[i * mask.stride] != std::byte{0}) set_missing(i);
  }
  return any;
}

}  // namespace gramian
