#include "gramian/predict/direct.hpp"

#include "gramian/input/strides.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

struct Terms {
  const double* slopes;
  WideIn shifts;

  // sum + the effect of column j.
  GRAMIAN_INLINE Batch add(std::ptrdiff_t j, Batch value, Batch sum) const {
    return xsimd::fma((value - shifts.hi[j]) - shifts.lo[j], Batch(slopes[j]), sum);
  }
};

// Each of these gives the sums of the batch of rows that starts at `row`.

template <class T, int Width>
GRAMIAN_INLINE Batch sum_packed(const DirectRun& run, std::int64_t row, Terms terms) {
  Batch sum(0.0);
  unrolled<Width>([&](int j) GRAMIAN_LAMBDA_INLINE {
    const std::byte* const from = run.columns[j] + row * sizeof(T);
    prefetch<1>(from, Width < 4 ? 2048 : 1024);
    sum = terms.add(j, Batch(Packet<T, kLanes>::read(from)), sum);
  });
  return sum;
}

template <class T, int Block>
GRAMIAN_INLINE Batch sum_short_rows(const DirectRun& run, std::int64_t row, Terms terms) {
  Batch parts[Block];
  unrolled<Block>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[k] = Batch(0.0); });
  for_each_column_of_view<T, Block>(
      run.columns[0] + row * run.row_stride, run.row_stride, run.width,
      [&](std::ptrdiff_t j, int k, Batch value)
          GRAMIAN_LAMBDA_INLINE { parts[k] = terms.add(j, value, parts[k]); });
  unrolled<Block - 1>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[0] += parts[k + 1]; });
  return parts[0];
}

// A dot product along each row needs no transpose, but for one of the sums at the end. The batch's
// rows are `step` apart.
template <class T>
GRAMIAN_INLINE Batch sum_long_rows(const DirectRun& run, std::int64_t row, int step, Terms terms) {
  const std::ptrdiff_t stride = step * run.row_stride, width = run.width;
  const std::byte* const from = run.columns[0] + row * run.row_stride;
  const std::ptrdiff_t bytes = width * sizeof(T);
  const std::ptrdiff_t ahead = bytes > 2048 ? 1024 : (1 + 1024 / bytes) * run.row_stride;
  Batch parts[kLanes];
  unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[k] = Batch(0.0); });
  const auto add = [&](std::ptrdiff_t j, Batch slopes) GRAMIAN_LAMBDA_INLINE {
    const WideBatch shifts = load(terms.shifts + j);
    unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE {
      const std::byte* const at = from + k * stride + j * sizeof(T);
      prefetch<1>(at, ahead);
      const Batch value(Packet<T, kLanes>::read(at));
      parts[k] = xsimd::fma((value - shifts.hi) - shifts.lo, slopes, parts[k]);
    });
  };
  std::ptrdiff_t j = 0;
  for (; j + kLanes <= width; j += kLanes) add(j, load(terms.slopes + j));
  if (j < width) {  // The last columns, less those that are already in.
    constexpr double kKept[2 * kMaxLanes]{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    const std::ptrdiff_t last = width - kLanes;
    add(last, load(terms.slopes + last) * load(kKept + (kMaxLanes - (j - last))));
  }
  return xsimd::haddp(parts);
}

template <class T>
void add_typed(const DirectRun run, std::int64_t first, int rows, Terms terms, bool fresh,
               double* __restrict sums) {
  const auto add_all = [&](auto sum_of) GRAMIAN_LAMBDA_INLINE {
    for_each_batch(rows, [&](std::ptrdiff_t i) GRAMIAN_LAMBDA_INLINE {
      const Batch sum = sum_of(first + i);
      store(sums, fresh ? sum : sum + load(sums));
      sums += kLanes;
    });
  };
  if (run.row_stride == 0) {
    with_constant<DirectRun::kMaxPacked>(run.width, [&](auto width) GRAMIAN_LAMBDA_INLINE {
      add_all([&](std::int64_t row) GRAMIAN_LAMBDA_INLINE {
        return sum_packed<T, decltype(width)::value>(run, row, terms);
      });
    });
  } else if (run.width > kLanes + 4) {
    // Each lane takes a band of rows, and so is a stream of its own.
    const int band = rows / kLanes;
    const auto put = [&](Batch sum, double* to, int step) GRAMIAN_LAMBDA_INLINE {
      double lanes[kLanes];
      store(lanes, sum);
      for (int k = 0; k < kLanes; ++k) to[k * step] = fresh ? lanes[k] : lanes[k] + to[k * step];
    };
    for (int i = 0; i < band; ++i)
      put(sum_long_rows<T>(run, first + i, band, terms), sums + i, band);
    if (rows % kLanes == 0) return;
    put(sum_long_rows<T>(run, first + rows - kLanes, 1, terms), sums + band * kLanes, 1);
  } else if (run.width >= kWidestBlock) {
    add_all([&](std::int64_t row)
                GRAMIAN_LAMBDA_INLINE { return sum_short_rows<T, kWidestBlock>(run, row, terms); });
  } else {
    add_all([&](std::int64_t row)
                GRAMIAN_LAMBDA_INLINE { return sum_short_rows<T, 2>(run, row, terms); });
  }
}

void add(const DirectRun& run, std::int64_t first, int rows, const double* slopes, WideIn shifts,
         bool fresh, double* sums) {
  const auto kernel = run.single ? add_typed<float> : add_typed<double>;
  kernel(run, first, rows, {slopes, shifts}, fresh, sums);
}

bool finish(const double* sums, int rows, Wide level, double* out) {
  Batch faults(0.0);
  for_each_batch(rows, [&](std::ptrdiff_t i) GRAMIAN_LAMBDA_INLINE {
    const Batch value = (load(sums) + level.lo) + level.hi;
    store(out + i, value);
    faults |= value - value;
    sums += kLanes;
  });
  return !xsimd::any(xsimd::isnan(faults));
}

}  // namespace

const DirectKernels direct_kernels{add, finish};

}  // namespace gramian::GRAMIAN_TARGET
