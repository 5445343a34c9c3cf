// Kernels on ordinals: unsigned integers that sort as the keys they stand for do.
#pragma once

#include "gramian/input/column.hpp"
#include "gramian/simd/target.hpp"

namespace gramian {

template <class T>
GRAMIAN_INLINE std::uint64_t ordinal(T value) {
  constexpr std::uint64_t kSign = std::uint64_t{1} << 63;
  if constexpr (std::is_floating_point_v<T>) {
    const auto bits = __builtin_bit_cast(std::uint64_t, value + 0.0);  // -0 becomes 0.
    return bits & kSign ? ~bits : bits | kSign;
  } else {
    return static_cast<std::uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  }
}

// Of some ordinals; at first of none.
struct Extent {
  std::uint64_t least = ~std::uint64_t{0}, greatest = 0;
  bool sorted = true;
};

struct OrdinalKernels {
  // For native types. True if a value may be missing by itself: a NaN or a NaT.
  bool (*load)(Type type, bool swapped, const Strided& from, int count, std::uint64_t* out);
  // Takes in count > 0 more ordinals.
  void (*extend)(Extent& extent, const std::uint64_t* ordinals, int count);
  // codes[i] = ordinals[i] - least, or -1 if that is not below `span`.
  void (*offset)(const std::uint64_t* ordinals, int count, std::uint64_t least, std::uint64_t span,
                 std::int32_t* codes);
};
GRAMIAN_DISPATCH(OrdinalKernels, ordinal_kernels)

}  // namespace gramian
