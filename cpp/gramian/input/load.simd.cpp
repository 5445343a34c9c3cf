#include "gramian/input/load.hpp"

#include "gramian/simd/batch.hpp"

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

// A plain loop, which the compiler vectorises for each type where the stride is a constant.
template <class T, bool Swapped, bool Times, class Stride>
bool load_elements(const std::byte* from, Stride stride, int rows, Shifter<T> shifter,
                   double* __restrict out) {
  std::uint64_t faults = 0;
  for (std::ptrdiff_t i = 0; i < rows; ++i) {
    const T stored = read<T>(from + i * stride, Swapped);
    double value = shifter(stored);
    if constexpr (Times) value += stored == kNotATime ? kNaN : 0.0;
    out[i] = value;
    if constexpr (Times || std::is_floating_point_v<T>) faults |= fault_bits(value);
  }
  return faults == 0;
}

template <class T, bool Times = false>
bool load_typed(bool swapped, const Strided& from, int rows, Shifter<T> shifter, double* out) {
  using Packed = std::integral_constant<std::ptrdiff_t, sizeof(T)>;
  if (swapped) return load_elements<T, true, Times>(from.data, from.stride, rows, shifter, out);
  if (from.stride == Packed{}) {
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

template <class T, int Count>
struct Packet {
  typedef T Stored __attribute__((vector_size(Count * sizeof(T))));
  typedef double Converted __attribute__((vector_size(Count * sizeof(double))));

  GRAMIAN_INLINE static Converted read(const std::byte* from) {
    Stored stored;
    std::memcpy(&stored, from, sizeof stored);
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
      return _mm512_insertf64x4(_mm512_castpd256_pd512(Packet<T, 4>::read(from + row * stride)),
                                Packet<T, 4>::read(from + (row + 2) * stride), 1);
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

// Whole batches of rows. The last block of columns overlaps the one before it, so that nothing
// beyond the view is read.
template <class T, int Width>
bool load_blocks(const Strided& from, int rows, int width, WideIn shifts, double* out,
                 std::ptrdiff_t out_stride) {
  const std::byte* const data = from.data;
  const std::ptrdiff_t stride = from.stride;
  Batch faults(0.0);
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    for (std::ptrdiff_t next = 0; next < width; next += Width) {
      const std::ptrdiff_t j = next + Width <= width ? next : width - Width;
      Batch block[Width];
      transpose<T>(data + i * stride + j * sizeof(T), stride, block);
      unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
        const Batch value = (block[k] - shifts.hi[j + k]) - shifts.lo[j + k];
        store(out + (j + k) * out_stride + i, value);
        faults |= value - value;
      });
    }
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
    if (kLanes == 8 && width >= 4) {
      finite = load_blocks<T, kLanes == 8 ? 4 : 2>(from, whole, width, shifts, out, out_stride);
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
