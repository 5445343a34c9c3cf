// The element types that are read in place, and how one element is read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "gramian/base/wide.hpp"

namespace gramian {

// `time` is an int64 whose least value means "missing"; `bit` is one bit of a bitmap;
// `wide` is a Wide.
enum class Type : std::uint8_t {
  f64,
  f32,
  i8,
  i16,
  i32,
  i64,
  u8,
  u16,
  u32,
  u64,
  time,
  f16,
  long_double,
  wide,
  bit
};

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr std::int64_t kNotATime = std::numeric_limits<std::int64_t>::min();

// Calls visit(T{}) for the types that the processor reads directly. False for the others.
template <class Visit>
GRAMIAN_INLINE bool visit_native(Type type, Visit visit) {
  switch (type) {
      // clang-format off
    case Type::f64: visit(double{}); return true;
    case Type::f32: visit(float{}); return true;
    case Type::i8: visit(std::int8_t{}); return true;
    case Type::i16: visit(std::int16_t{}); return true;
    case Type::i32: visit(std::int32_t{}); return true;
    case Type::u8: visit(std::uint8_t{}); return true;
    case Type::u16: visit(std::uint16_t{}); return true;
    case Type::u32: visit(std::uint32_t{}); return true;
    case Type::u64: visit(std::uint64_t{}); return true;
    case Type::i64: case Type::time: visit(std::int64_t{}); return true;
    default: return false;
      // clang-format on
  }
}

// Bytes an element; 0 for a bit, and for the types that are longer than 64 bits.
GRAMIAN_INLINE int element_size(Type type) {
  int size = type == Type::f16 ? 2 : 0;
  visit_native(type, [&](auto value) __attribute__((always_inline)) { size = sizeof value; });
  return size;
}

// Whether T has values that a double cannot hold.
template <class T>
constexpr bool kLongInteger = std::is_integral_v<T> && sizeof(T) == 8;

// Reads from any address, aligned or not.
template <class T>
GRAMIAN_INLINE T read(const std::byte* from, bool swapped = false) {
  T value;
  if (swapped) {
    std::byte bytes[sizeof(T)];
    for (std::size_t i = 0; i < sizeof(T); ++i) bytes[i] = from[sizeof(T) - 1 - i];
    std::memcpy(&value, bytes, sizeof(T));
  } else {
    std::memcpy(&value, from, sizeof(T));
  }
  return value;
}

// The two conversions below use only what every SIMD target can do in 64-bit lanes, so that loops
// of them are vectorised.

// A 64-bit integer as two exact doubles: a multiple of 2^32, and the rest. Each half becomes the
// last bits of a power of two, which is then subtracted.
template <class T>
GRAMIAN_INLINE Wide halves(T value) {
  constexpr double kUpper = std::is_signed_v<T> ? 0x1p84 + 0x1p63 : 0x1p84, kLower = 0x1p52;
  const auto under = [](double power, std::uint64_t half) {
    return __builtin_bit_cast(double, __builtin_bit_cast(std::uint64_t, power) ^ half) - power;
  };
  const auto bits = static_cast<std::uint64_t>(value);
  return {under(kUpper, bits >> 32), under(kLower, bits & 0xffffffff)};
}

// A float16.
struct Half {
  std::uint16_t bits;

  GRAMIAN_INLINE explicit operator double() const {
    constexpr std::uint64_t kOne = std::uint64_t{1} << 52, kRebias = (1023 - 15) * kOne;
    const std::uint64_t all = bits, exponent = all & 0x7c00;
    // A subnormal is read with a leading 1, which is then subtracted.
    const std::uint64_t lead = exponent == 0 ? kRebias + kOne : 0;
    const std::uint64_t bias = exponent == 0 ? lead : exponent == 0x7c00 ? 2 * kRebias : kRebias;
    const double size = __builtin_bit_cast(double, ((all & 0x7fff) << 42) + bias) -
                        __builtin_bit_cast(double, lead);
    return all >> 15 ? -size : size;
  }
};

}  // namespace gramian
