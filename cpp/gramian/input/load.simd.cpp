#include "gramian/input/load.hpp"

#include "gramian/simd/transpose.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Subtracts a shift from stored numbers with an error relative to the difference.
template <class T>
struct Shifter {
  Wide shift;

  GRAMIAN_INLINE Shifter(Wide shift, double) : shift(shift) {}
  GRAMIAN_INLINE double operator()(T value) const {
    return (static_cast<double>(value) - shift.hi) - shift.lo;
  }
};

// A 64-bit integer is subtracted half by half, which is exact and cannot overflow.
template <class T>
  requires kLongInteger<T>
struct Shifter<T> {
  double upper, lower, fraction, scale;

  GRAMIAN_INLINE Shifter(Wide shift, double scale) : scale(scale) {
    upper = __builtin_floor(shift.hi * 0x1p-32) * 0x1p32;
    const Wide rest = exact_sum(shift.hi, -upper) + Wide{shift.lo};
    lower = __builtin_rint(rest.hi);
    fraction = (rest.hi - lower) + rest.lo;
  }
  GRAMIAN_INLINE double operator()(T value) const {
    const Wide parts = halves(value);
    return (((parts.hi - upper) + (parts.lo - lower)) - fraction) * scale;
  }
};

// Zero for a finite value, and nonzero otherwise. Cheaper to accumulate than a comparison.
GRAMIAN_INLINE std::uint64_t fault_bits(double value) {
  return __builtin_bit_cast(std::uint64_t, value - value);
}

// Plain loops, which the compiler vectorises for each type where the stride is a constant.
template <class T, bool Swapped, bool Times, class Stride>
bool load_elements(const std::byte* from, Stride stride, int rows, Shifter<T> shifter,
                   double* __restrict out) {
  constexpr int kGroup = 64;
  std::uint64_t faults = 0;
  const auto convert = [&](std::ptrdiff_t first, auto count) GRAMIAN_LAMBDA_INLINE {
    for (std::ptrdiff_t i = first; i < first + count; ++i) {
      const T stored = read<T>(from + i * stride, Swapped);
      double value = shifter(stored);
      if constexpr (Times) value += stored == kNotATime ? kNaN : 0.0;
      out[i] = value;
      if constexpr (Times || std::is_floating_point_v<T>) faults |= fault_bits(value);
    }
  };
  std::ptrdiff_t first = 0;
  if constexpr (!std::is_integral_v<Stride>) {
    for (; first + kGroup <= rows; first += kGroup) {
      prefetch<kGroup * sizeof(T)>(from, (first + rows) * stride);
      convert(first, std::integral_constant<int, kGroup>{});
    }
  }
  convert(first, rows - first);
  return faults == 0;
}

// The common case, without the horizontal test that the compiler would make for each group.
template <class T>
bool load_floats(const std::byte* from, int rows, Wide shift, double* out) {
  Batch faults(0.0);
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    prefetch<1>(from, (i + rows) * sizeof(T));
    const Batch value =
        (Batch(Packet<T, kLanes>::read(from + i * sizeof(T))) - shift.hi) - shift.lo;
    store(out + i, value);
    faults |= value - value;
  }
  return !xsimd::any(xsimd::isnan(faults));
}

template <class T, bool Times = false>
bool load_typed(bool swapped, const Strided& from, int rows, Shifter<T> shifter, double* out) {
  using Packed = std::integral_constant<std::ptrdiff_t, sizeof(T)>;
  if (swapped) return load_elements<T, true, Times>(from.data, from.stride, rows, shifter, out);
  if (from.stride == Packed{}) {
    if constexpr (std::is_floating_point_v<T>) {
      if (rows % kLanes == 0) return load_floats<T>(from.data, rows, shifter.shift, out);
    }
    return load_elements<T, false, Times>(from.data, Packed{}, rows, shifter, out);
  }
  return load_elements<T, false, Times>(from.data, from.stride, rows, shifter, out);
}

bool column(Type type, bool swapped, const Strided& from, int rows, Wide shift, double scale,
            double* out) {
  if (type == Type::time) {
    return load_typed<std::int64_t, true>(swapped, from, rows, {shift, scale}, out);
  }
  bool finite = true;
  visit_native(
      type, [&]<class T>(T) { finite = load_typed<T>(swapped, from, rows, {shift, scale}, out); });
  return finite;
}

// Whole batches of rows.
template <class T, int Block>
bool load_blocks(const Strided from, int rows, int width, WideIn shifts, double* out,
                 std::ptrdiff_t out_stride) {
  Batch faults(0.0);
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    for_each_column<T, Block>(from.data + i * from.stride, from.stride, width,
                              [&](std::ptrdiff_t j, int, Batch stored) GRAMIAN_LAMBDA_INLINE {
                                const Batch value = (stored - shifts.hi[j]) - shifts.lo[j];
                                store(out + j * out_stride + i, value);
                                if constexpr (std::is_floating_point_v<T>) faults |= value - value;
                              });
  }
  return !xsimd::any(xsimd::isnan(faults));
}

bool adjacent(Type type, const Strided& from, int rows, int width, WideIn shifts, double* out,
              std::ptrdiff_t out_stride) {
  bool finite = true;
  visit_native(type, [&]<class T>(T) {
    // Long integers convert exactly, and so take the quick way, unless some are past 2^53.
    bool exact = true;
    if constexpr (kLongInteger<T>) {
      constexpr std::uint64_t kBias = std::is_signed_v<T> ? std::uint64_t{1} << 52 : 0;
      const bool packed = from.stride == std::ptrdiff_t{width} * 8;
      const std::ptrdiff_t runs = packed ? 1 : rows, length = packed ? rows * width : width;
      std::uint64_t bits = 0;
      for (std::ptrdiff_t i = 0; i < runs; ++i) {
        for (std::ptrdiff_t j = 0; j < length; ++j) {
          bits |= read<std::uint64_t>(from.data + i * from.stride + j * 8) + kBias;
        }
      }
      exact = bits >> 53 == 0;
    }
    const int whole = exact ? rows - rows % kLanes : 0;
    if (width >= kWidestBlock) {
      finite = load_blocks<T, kWidestBlock>(from, whole, width, shifts, out, out_stride);
    } else {
      finite = load_blocks<T, 2>(from, whole, width, shifts, out, out_stride);
    }
    for (int j = 0; j < width && whole < rows; ++j) {
      const Strided rest{from.data + whole * from.stride + j * sizeof(T), from.stride};
      finite &= column(type, false, rest, rows - whole, shifts[j], 1, out + j * out_stride + whole);
    }
  });
  return finite;
}

}  // namespace

const LoadKernels load_kernels{column, adjacent};

}  // namespace gramian::GRAMIAN_TARGET
