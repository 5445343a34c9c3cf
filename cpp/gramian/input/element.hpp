// The element types that are read in place, and how one element is read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

#include "gramian/numeric/wide.hpp"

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

// A 64-bit integer as two exact doubles: a multiple of 2^32, and the rest.
template <class T>
GRAMIAN_INLINE Wide halves(T value) {
  using Half = std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>;
  return {static_cast<Half>(value >> 32) * 0x1p32,
          static_cast<double>(static_cast<std::uint32_t>(value))};
}

}  // namespace gramian
