// Reads rows that have gaps between them. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/transpose.hpp"
#include "gramian/input/element.hpp"

namespace gramian::GRAMIAN_TARGET {

// body(first row) for batches that cover `rows` >= kLanes. The last may overlap the one before.
template <class Body>
GRAMIAN_INLINE void for_each_batch(std::ptrdiff_t rows, Body body) {
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) body(i + kLanes <= rows ? i : rows - kLanes);
}

template <class T>
GRAMIAN_INLINE Batch gather(const std::byte* from, std::ptrdiff_t stride) {
  return [&]<int... I>(std::integer_sequence<int, I...>) GRAMIAN_LAMBDA_INLINE {
    typedef T Stored __attribute__((vector_size(kLanes * sizeof(T))));
    const Stored stored{read<T>(from + I * stride)...};
    return Batch(Packet<T, kLanes>::read(reinterpret_cast<const std::byte*>(&stored)));
  }(std::make_integer_sequence<int, kLanes>{});
}

// Asks for a batch of rows of `bytes` bytes each, `ahead` rows past `from`.
GRAMIAN_INLINE void prefetch_rows(const std::byte* from, std::ptrdiff_t stride,
                                  std::ptrdiff_t ahead, std::ptrdiff_t bytes) {
  if (const std::ptrdiff_t step = stride < 0 ? -stride : stride; step <= bytes + 32) {
    // The gaps hold few whole cache lines.
    for (std::ptrdiff_t at = 0; at < kLanes * step; at += 64)
      prefetch<1>(from, ahead * stride + at);
    return;
  }
  for (std::ptrdiff_t at = bytes - 1;; at = at > 64 ? at - 64 : 0) {
    unrolled<kLanes>([&](int k)
                         GRAMIAN_LAMBDA_INLINE { prefetch<1>(from, (ahead + k) * stride + at); });
    if (at < 8) return;
  }
}

// for_each_column asks only for as many bytes as the rows hold, so with gaps it misses some rows.
template <class T, int Block, class Visit>
GRAMIAN_INLINE void for_each_column_of_view(const std::byte* from, std::ptrdiff_t stride, int width,
                                            Visit visit) {
  const std::ptrdiff_t bytes = std::ptrdiff_t{width} * sizeof(T);
  if (stride > bytes + 8 || stride < -bytes) prefetch_rows(from, stride, 64, bytes);
  for_each_column<T, Block>(from, stride, width, visit);
}

}  // namespace gramian::GRAMIAN_TARGET
