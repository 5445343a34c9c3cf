#include "gramian/input/load.hpp"

#include "gramian/input/strides.hpp"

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
      if constexpr (Times || !std::is_integral_v<T>) faults |= fault_bits(value);
    }
  };
  std::ptrdiff_t first = 0;
  for (; first + kGroup <= rows; first += kGroup) {
    if constexpr (std::is_integral_v<Stride>) {
      for (int i = 0; i < kGroup; i += kLanes) prefetch_rows(from, stride, first + i + rows, 1);
    } else {
      prefetch<kGroup * sizeof(T)>(from, (first + rows) * stride);
    }
    convert(first, std::integral_constant<int, kGroup>{});
  }
  convert(first, rows - first);
  return faults == 0;
}

#ifdef __F16C__
constexpr bool kConvertsHalves = true;
#else
constexpr bool kConvertsHalves = false;
#endif

template <class T>
GRAMIAN_INLINE Batch read_batch(const std::byte* from) {
  if constexpr (std::is_floating_point_v<T>) {
    return Batch(Packet<T, kLanes>::read(from));
  } else {
#if defined(__AVX512F__)
    return _mm512_cvtps_pd(
        _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from))));
#elif defined(__F16C__)
    return _mm256_cvtps_pd(_mm_cvtph_ps(_mm_cvtsi64_si128(read<long long>(from))));
#endif
  }
}

// Returns NaN in the lanes that are not finite, and zero in the others.
GRAMIAN_INLINE Batch put_shifted(Batch stored, Wide shift, double* out) {
  const Batch value = (stored - shift.hi) - shift.lo;
  store(out, value);
  return value - value;
}

// The common case, without the horizontal test that the compiler would make for each group.
template <class T, class Stride>
bool load_floats(const std::byte* from, Stride stride, int rows, Wide shift, double* out) {
  Batch faults(0.0);
  for_each_batch(rows, [&](std::ptrdiff_t i) GRAMIAN_LAMBDA_INLINE {
    Batch stored;
    if constexpr (std::is_integral_v<Stride>) {
      prefetch_rows(from, stride, i + rows, 1);
      stored = gather<T>(from + i * stride, stride);
    } else {
      prefetch<1>(from, (i + rows) * stride);
      stored = read_batch<T>(from + i * stride);
    }
    faults |= put_shifted(stored, shift, out + i);
  });
  return !xsimd::any(xsimd::isnan(faults));
}

template <class T>
using Packed = std::integral_constant<std::ptrdiff_t, sizeof(T)>;

template <class T, bool Times, class Stride>
bool load_strided(bool swapped, const std::byte* from, Stride stride, int rows, Shifter<T> shifter,
                  double* out) {
  if (swapped) return load_elements<T, true, Times>(from, stride, rows, shifter, out);
  constexpr bool kHalves = std::is_same_v<T, Half> && std::is_same_v<Stride, Packed<T>>;
  if constexpr (std::is_floating_point_v<T> || (kHalves && kConvertsHalves)) {
    if (rows >= kLanes) return load_floats<T>(from, stride, rows, shifter.shift, out);
  }
  return load_elements<T, false, Times>(from, stride, rows, shifter, out);
}

template <class T, bool Times = false>
bool load_typed(bool swapped, const Strided& from, int rows, Shifter<T> shifter, double* out) {
  const auto run = [&](auto stride) {
    return load_strided<T, Times>(swapped, from.data, stride, rows, shifter, out);
  };
  return from.stride == Packed<T>{} ? run(Packed<T>{}) : run(from.stride);
}

void load_bits(const Strided from, int rows, Shifter<int> shifter, double* out) {
  // The bits of `count` <= 8 rows lie in two bytes at most.
  const auto bits = [&](std::ptrdiff_t row, int count) GRAMIAN_LAMBDA_INLINE {
    const std::int64_t bit = from.first_bit + row;
    const unsigned low = read<std::uint8_t>(from.data + (bit >> 3));
    const unsigned high = read<std::uint8_t>(from.data + ((bit + count - 1) >> 3));
    return ((low | high << 8) >> (bit & 7)) & ((1u << count) - 1);
  };
  const Batch one(shifter(1)), zero(shifter(0));
  int i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    store(out + i, xsimd::select(Batch::batch_bool_type::from_mask(bits(i, kLanes)), one, zero));
  }
  for (; i < rows; ++i) out[i] = shifter(bits(i, 1));
}

bool column(Type type, bool swapped, const Strided& from, int rows, Wide shift, double scale,
            double* out) {
  if (type == Type::time) {
    return load_typed<std::int64_t, true>(swapped, from, rows, {shift, scale}, out);
  }
  if (type == Type::f16) return load_typed<Half>(swapped, from, rows, {shift, scale}, out);
  if (type == Type::bit) load_bits(from, rows, {shift, scale}, out);
  bool finite = true;
  visit_native(
      type, [&]<class T>(T) { finite = load_typed<T>(swapped, from, rows, {shift, scale}, out); });
  return finite;
}

template <class T, int Block>
bool load_blocks(const Strided from, int rows, int width, WideIn shifts, double* out,
                 std::ptrdiff_t out_stride) {
  Batch faults(0.0);
  for_each_batch(rows, [&](std::ptrdiff_t i) GRAMIAN_LAMBDA_INLINE {
    const auto put = [&](std::ptrdiff_t j, int, Batch stored) GRAMIAN_LAMBDA_INLINE {
      const Batch fault = put_shifted(stored, shifts[j], out + j * out_stride + i);
      if constexpr (std::is_floating_point_v<T>) faults |= fault;
    };
    for_each_column_of_view<T, Block>(from.data + i * from.stride, from.stride, width, put);
  });
  return !xsimd::any(xsimd::isnan(faults));
}

template <class T>
bool load_rows(const Strided& from, int rows, int width, WideIn shifts, double* out,
               std::ptrdiff_t out_stride) {
  const auto kernel = width >= kWidestBlock ? load_blocks<T, kWidestBlock> : load_blocks<T, 2>;
  return kernel(from, rows, width, shifts, out, out_stride);
}

constexpr int kMaxSpan = 256;

// Short and foreign numbers convert several times sooner in long runs than a few at a time. So
// rows of `span` <= kMaxSpan elements, gaps included, become doubles before they are transposed.
bool load_staged(Type type, bool swapped, int size, const Strided& from, int rows, int width,
                 WideIn shifts, double* out, std::ptrdiff_t out_stride) {
  alignas(64) double staged[kMaxSpan * kMaxLanes];
  const auto span = static_cast<int>(from.stride / size);
  const int most = span > kMaxSpan / 2 ? kMaxLanes : kMaxSpan / 2 / span * kMaxLanes;
  const Strided doubles{reinterpret_cast<const std::byte*>(staged), std::ptrdiff_t{8} * span};
  bool finite = true;
  for (int i = 0; i < rows; i += most) {
    const int first = rows - i < kLanes ? rows - kLanes : i;
    const int count = rows - first < most ? rows - first : most;
    const Strided run{from.data + first * from.stride, size};
    column(type, swapped, run, (count - 1) * span + width, {}, 1, staged);
    finite &= load_rows<double>(doubles, count, width, shifts, out + first, out_stride);
  }
  return finite;
}

bool adjacent(Type type, bool swapped, const Strided& from, int rows, int width, WideIn shifts,
              double* out, std::ptrdiff_t out_stride) {
  const int size = element_size(type);
  const bool foreign = swapped || type == Type::f16;
  const bool fits_a_double = type != Type::i64 && type != Type::u64;
  const std::ptrdiff_t span = from.stride / size;
  const bool dense = from.stride % size == 0 && span >= width && span <= 2 * width + 2;
  if ((foreign || size <= 2) && fits_a_double && dense && span <= kMaxSpan && rows >= kLanes) {
    return load_staged(type, swapped, size, from, rows, width, shifts, out, out_stride);
  }
  bool exact = !foreign && rows >= kLanes, finite = true;
  visit_native(type, [&]<class T>(T) {
    // Long integers convert exactly, and so take the quick way, unless some are past 2^53.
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
      exact &= bits >> 53 == 0;
    }
    if (exact) finite = load_rows<T>(from, rows, width, shifts, out, out_stride);
  });
  for (int j = 0; j < width && !exact; ++j) {
    const Strided one{from.data + j * size, from.stride};
    finite &= column(type, swapped, one, rows, shifts[j], 1, out + j * out_stride);
  }
  return finite;
}

template <class T>
bool load_packed(const std::byte* const* columns, int width, std::int64_t first, int rows,
                 std::int64_t ahead, WideIn shifts, double* out, std::ptrdiff_t out_stride) {
  constexpr std::ptrdiff_t kSize = sizeof(T);
  constexpr int kStreams = 16;  // Memory is quickest when several columns are read at once.
  Batch faults(0.0);
  for (int group = 0; group < width; group += kStreams) {
    const int end = width - group < kStreams ? width : group + kStreams;
    // Memory is asked for the next group, unless the columns' runs are too short to be streams.
    const bool by_groups = rows >= 4 * kMaxLanes;
    const std::byte* later[kStreams];
    std::ptrdiff_t offsets[kStreams];
    for (int j = group; j < end; ++j) {
      const bool in_tile = by_groups && j + kStreams < width;
      later[j - group] = columns[in_tile ? j + kStreams : by_groups ? j - group : j];
      offsets[j - group] = (in_tile ? first : first + ahead) * kSize;
      if (ahead != rows || by_groups) prefetch<1>(later[j - group], offsets[j - group]);
    }
    for_each_batch(rows, [&](std::ptrdiff_t i) GRAMIAN_LAMBDA_INLINE {
      for (int j = group; j < end; ++j) {
        const std::byte* const from = columns[j] + (first + i) * kSize;
        prefetch<1>(later[j - group], offsets[j - group] + (i + kLanes - 1) * kSize);
        faults |= put_shifted(read_batch<T>(from), shifts[j], out + j * out_stride + i);
      }
    });
  }
  return !xsimd::any(xsimd::isnan(faults));
}

bool packed(Type type, const std::byte* const* columns, int width, std::int64_t first, int rows,
            std::int64_t ahead, WideIn shifts, double* out, std::ptrdiff_t out_stride) {
  const auto kernel = type == Type::f32 ? load_packed<float> : load_packed<double>;
  return kernel(columns, width, first, rows, ahead, shifts, out, out_stride);
}

}  // namespace

const LoadKernels load_kernels{column, adjacent, packed};

}  // namespace gramian::GRAMIAN_TARGET
