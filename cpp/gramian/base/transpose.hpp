// Reads rows of a C-order array as columns of doubles. Only *.simd.cpp files include this.
#pragma once

#include <cstring>

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {

// The widest block that `transpose` takes; it also takes 2.
constexpr int kWidestBlock = kLanes == 8 ? 4 : 2;

// Asks for `Bytes` bytes at `from + offset`, which need not be valid memory. The hardware's own
// prefetcher stops at each page, and while a kernel computes.
template <int Bytes>
GRAMIAN_INLINE void prefetch(const std::byte* from, std::ptrdiff_t offset) {
  unrolled<(Bytes + 63) / 64>([&](int line) GRAMIAN_LAMBDA_INLINE {
    const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(from) + offset + 64 * line;
    __builtin_prefetch(reinterpret_cast<const void*>(address));
  });
}

// `Count` consecutive elements at any alignment, as doubles.
template <class T, int Count>
struct Packet {
  typedef T Stored __attribute__((vector_size(Count * sizeof(T))));
  typedef double Converted __attribute__((vector_size(Count * sizeof(double))));

  GRAMIAN_INLINE static Converted read(const std::byte* from) {
    Stored stored;
    std::memcpy(&stored, from, sizeof stored);
#ifdef __AVX512F__  // GCC converts these in two halves.
    if constexpr (std::is_same_v<T, float> && Count == 8) return _mm512_cvtps_pd(stored);
#endif
#ifdef __AVX__
    if constexpr (std::is_same_v<T, float> && Count == 4) return _mm256_cvtps_pd(stored);
#endif
    return __builtin_convertvector(stored, Converted);
  }
};

// Lanes 2k and 2k + 1 get two neighbouring elements of the row at `from + 2k * stride`. Joining
// them as they are loaded takes no shuffle port, and leaves one interleave to do a transpose.
template <class T>
GRAMIAN_INLINE Batch alternate_rows(const std::byte* from, std::ptrdiff_t stride) {
  const auto pair = [&](int k)
                        GRAMIAN_LAMBDA_INLINE { return Packet<T, 2>::read(from + 2 * k * stride); };
#if defined(__AVX512F__)
  __m512d joined = _mm512_broadcast_f64x2(pair(0));
  joined = _mm512_mask_broadcast_f64x2(joined, 0x0c, pair(1));
  joined = _mm512_mask_broadcast_f64x2(joined, 0x30, pair(2));
  return _mm512_mask_broadcast_f64x2(joined, 0xc0, pair(3));
#elif defined(__AVX__)
  return _mm256_set_m128d(pair(1), pair(0));
#else
  return Batch(pair(0));
#endif
}

// `Width` neighbouring columns of kLanes rows.
template <class T, int Width>
GRAMIAN_INLINE void transpose(const std::byte* from, std::ptrdiff_t stride, Batch (&out)[Width]) {
  if constexpr (Width == 2) {
    const Batch even = alternate_rows<T>(from, stride);
    const Batch odd = alternate_rows<T>(from + stride, stride);
#if defined(__AVX512F__)
    out[0] = _mm512_unpacklo_pd(even, odd);
    out[1] = _mm512_unpackhi_pd(even, odd);
#elif defined(__AVX__)
    out[0] = _mm256_unpacklo_pd(even, odd);
    out[1] = _mm256_unpackhi_pd(even, odd);
#else
    out[0] = xsimd::zip_lo(even, odd);
    out[1] = xsimd::zip_hi(even, odd);
#endif
  } else {
#if defined(__AVX512F__)
    const auto two_rows = [&](int row) GRAMIAN_LAMBDA_INLINE {
      const __m256d low = Packet<T, 4>::read(from + row * stride);
      const __m256d high = Packet<T, 4>::read(from + (row + 2) * stride);
      return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1);
    };
    const __m512d r02 = two_rows(0), r13 = two_rows(1), r46 = two_rows(4), r57 = two_rows(5);
    const __m512d top02 = _mm512_unpacklo_pd(r02, r13), top13 = _mm512_unpackhi_pd(r02, r13);
    const __m512d end02 = _mm512_unpacklo_pd(r46, r57), end13 = _mm512_unpackhi_pd(r46, r57);
    out[0] = _mm512_shuffle_f64x2(top02, end02, 0x88);
    out[1] = _mm512_shuffle_f64x2(top13, end13, 0x88);
    out[2] = _mm512_shuffle_f64x2(top02, end02, 0xdd);
    out[3] = _mm512_shuffle_f64x2(top13, end13, 0xdd);
#endif
  }
}

// visit(j, j's place in its block, column j of kLanes rows), once for each of `width` >= Block
// columns. The last block overlaps the one before it, so that nothing beyond the view is read.
template <class T, int Block, class Visit>
GRAMIAN_INLINE void for_each_column(const std::byte* from, std::ptrdiff_t stride, int width,
                                    Visit visit) {
  // About 12 KiB ahead: far enough to cover memory's latency, near enough to stay in cache.
  const std::ptrdiff_t ahead =
      (1 + 1536 / (width * static_cast<int>(sizeof(T)))) * kMaxLanes * stride;
  const auto run = [&](std::ptrdiff_t j, int skipped) GRAMIAN_LAMBDA_INLINE {
    prefetch<Block * kLanes * sizeof(T)>(from, ahead + j * kLanes * sizeof(T));
    Batch block[Block];
    transpose<T>(from + j * sizeof(T), stride, block);
    unrolled<Block>([&](int k) GRAMIAN_LAMBDA_INLINE {
      if (k >= skipped) visit(j + k, k, block[k]);
    });
  };
  std::ptrdiff_t j = 0;
  for (; j + Block <= width; j += Block) run(j, 0);
  if (j < width) run(width - Block, j + Block - width);
}

}  // namespace gramian::GRAMIAN_TARGET
