// Kernels on ordinals: unsigned integers that sort as the keys they stand for do.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/input/column.hpp"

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
  std::uint64_t step = 0;  // The greatest common divisor of their differences.
};

// The ordinals least + place * step. Multiplying by the inverse of the step's odd part, modulo
// 2^64, divides its multiples exactly, and takes any other number past them all.
struct Lattice {
  GRAMIAN_INLINE Lattice(std::uint64_t first, std::uint64_t step)
      : least(first), twos(__builtin_ctzll(step)), inverse(step >> twos) {
    // Newton's iteration doubles the correct bits, of which there are three at first.
    for (int round = 0; round < 5; ++round) inverse *= 2 - (step >> twos) * inverse;
  }

  GRAMIAN_INLINE std::uint64_t place(std::uint64_t ordinal) const {
    const std::uint64_t product = (ordinal - least) * inverse;
    return product >> twos | product << (-twos & 63);
  }

  std::uint64_t least;
  int twos;
  std::uint64_t inverse;
};

// The high bits of a product depend on all the key's bits. A second round breaks up the
// arithmetic progressions, such as timestamps, that one would gather into runs.
GRAMIAN_INLINE std::uint64_t hash_of(std::uint64_t key) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  key *= kGoldenRatio;
  return (key ^ (key >> 32)) * kGoldenRatio;
}

// One cache line of a KeyTable. Its slots are filled in order, and the last code stays -1.
struct alignas(64) Bucket {
  static constexpr int kSlots = 5;

  std::uint64_t keys[kSlots]{};
  std::int32_t codes[kSlots + 1]{-1, -1, -1, -1, -1, -1};
};

constexpr int kMostProbes = 512;

struct OrdinalKernels {
  // For native types. True if a value may be missing by itself: a NaN or a NaT.
  bool (*load)(Type type, bool swapped, const Strided& from, int count, std::uint64_t* out);
  // Takes in count > 0 more ordinals, but leaves the step.
  void (*extend)(Extent& extent, const std::uint64_t* ordinals, int count);
  std::uint64_t (*greatest_place)(const std::uint64_t* ordinals, int count, Lattice lattice);
  // Writes each one's place, or -1 if that is not below `span`.
  void (*find_places)(const std::uint64_t* ordinals, int count, Lattice lattice, std::uint64_t span,
                      std::int32_t* places);
  // Writes the code that each of count <= kMostProbes keys has in bucket hash_of(key) >> shift, or
  // -1. Bit i % 64 of missed[i / 64] says that it has none.
  void (*probe)(const Bucket* buckets, int shift, const std::uint64_t* keys, int count,
                std::int32_t* codes, std::uint64_t* missed);
};
GRAMIAN_DISPATCH(OrdinalKernels, ordinal_kernels)

}  // namespace gramian
