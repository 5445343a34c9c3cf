// Kernels that copy the caller's memory into a tile, converting and shifting on the way.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/base/wide_array.hpp"
#include "gramian/input/column.hpp"

namespace gramian {

// All return whether every value that they wrote is finite.
struct LoadKernels {
  // out[i] = (stored[i] - shift) * scale, for any type that fits in 64 bits. Only 64-bit integers
  // may have a scale other than 1.
  bool (*column)(Type type, bool swapped, const Strided& from, int rows, Wide shift, double scale,
                 double* out);
  // The same for `width` >= 2 columns of numbers that lie side by side, as in a C-order array.
  bool (*adjacent)(Type type, bool swapped, const Strided& from, int rows, int width, WideIn shifts,
                   double* out, std::ptrdiff_t out_stride);
  // The same for `width` columns of floats of one type, each packed, from row `first`.
  // `rows` is at least kMaxLanes. Memory is asked for as many, `ahead` rows on.
  bool (*packed)(Type type, const std::byte* const* columns, int width, std::int64_t first,
                 int rows, std::int64_t ahead, WideIn shifts, double* out,
                 std::ptrdiff_t out_stride);
};
GRAMIAN_DISPATCH(LoadKernels, load_kernels)

}  // namespace gramian
