#include "gramian/predict/direct.hpp"

#include "gramian/input/strides.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// sum + the effect of column j.
GRAMIAN_INLINE Batch add_effect(DirectTerms terms, std::ptrdiff_t j, Batch value, Batch sum) {
  return xsimd::fma(value - terms.shifts[j], Batch(terms.slopes[j]), sum);
}

// Where the sums of some rows go.
struct Sums {
  double* __restrict values;
  bool fresh;

  GRAMIAN_INLINE void put(std::ptrdiff_t i, Batch sum) const {
    store(values + i, fresh ? sum : sum + load(values + i));
  }
  GRAMIAN_INLINE void put(std::ptrdiff_t i, double sum) const {
    values[i] = fresh ? sum : sum + values[i];
  }
};

// Memory is quickest when read as a few streams at once, so columns go a group at a time. The
// hardware follows such streams best without hints.
template <class T>
void add_packed(int width, DirectTerms terms, std::int64_t first, int rows, Sums sums) {
  constexpr int kGroup = 8;
  for (; width > 0; width -= kGroup) {
    with_constant<kGroup>(width < kGroup ? width : kGroup, [&](auto count) GRAMIAN_LAMBDA_INLINE {
      for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
        Batch sum(0.0);
        unrolled<count>([&](int j) GRAMIAN_LAMBDA_INLINE {
          const Batch value(Packet<T, kLanes>::read(terms.columns[j] + (first + i) * sizeof(T)));
          sum = add_effect(terms, j, value, sum);
        });
        sums.put(i, sum);
      }
      terms = {terms.columns + count, terms.slopes + count, terms.shifts + count};
    });
    sums.fresh = false;
  }
}

template <class T, int Block>
void add_short_rows(const DirectRun run, DirectTerms terms, std::int64_t first, int rows,
                    Sums sums) {
  const std::byte* const from = terms.columns[0] + first * run.row_stride;
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    Batch parts[Block];
    unrolled<Block>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[k] = Batch(0.0); });
    for_each_column_of_view<T, Block>(
        from + i * run.row_stride, run.row_stride, run.width,
        [&](std::ptrdiff_t j, int k, Batch value)
            GRAMIAN_LAMBDA_INLINE { parts[k] = add_effect(terms, j, value, parts[k]); });
    unrolled<Block - 1>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[0] += parts[k + 1]; });
    sums.put(i, parts[0]);
  }
}

// A dot product along a row needs no transpose. The lanes of parts[k] add up to that of the row at
// from + k * stride. Memory is asked for `ahead` bytes on, unless that is 0.
template <class T, int Rows>
GRAMIAN_INLINE void dot_rows(const std::byte* from, std::ptrdiff_t stride, std::ptrdiff_t width,
                             std::ptrdiff_t ahead, DirectTerms terms, Batch (&parts)[Rows]) {
  unrolled<Rows>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[k] = Batch(0.0); });
  const auto add = [&](std::ptrdiff_t j, Batch slopes) GRAMIAN_LAMBDA_INLINE {
    const Batch shifts = load(terms.shifts + j);
    unrolled<Rows>([&](int k) GRAMIAN_LAMBDA_INLINE {
      const std::byte* const at = from + k * stride + j * sizeof(T);
      if (ahead != 0) prefetch<1>(at, ahead);
      parts[k] = xsimd::fma(Batch(Packet<T, kLanes>::read(at)) - shifts, slopes, parts[k]);
    });
  };
  std::ptrdiff_t j = 0;
  for (; j + kLanes <= width; j += kLanes) add(j, load(terms.slopes + j));
  if (j < width) {  // The last columns, less those that are already in.
    static constexpr double kKept[2 * kMaxLanes]{0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1, 1};
    const std::ptrdiff_t last = width - kLanes;
    add(last, load(terms.slopes + last) * load(kKept + (kMaxLanes - (j - last))));
  }
}

template <class T>
void add_long_rows(const DirectRun run, DirectTerms terms, std::int64_t first, int rows,
                   Sums sums) {
  const std::ptrdiff_t stride = run.row_stride, bytes = run.width * sizeof(T);
  const std::byte* const from = terms.columns[0] + first * stride;
  Batch parts[kLanes];
  if (rows * bytes < 100'000) {  // So little is likely to be in a cache.
    for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
      dot_rows<T>(from + i * stride, stride, run.width, 0, terms, parts);
      sums.put(i, xsimd::haddp(parts));
    }
    return;
  }
  // Each lane takes a band of rows, and so is a stream of its own, unless the rows have gaps.
  const std::ptrdiff_t band = rows / kLanes;
  const bool streams = stride >= bytes && stride < bytes + 64;
  const std::ptrdiff_t ahead = streams ? 0 : bytes > 2048 ? 1024 : (1 + 1024 / bytes) * stride;
  for (std::ptrdiff_t i = 0; i < band; ++i) {
    dot_rows<T>(from + i * stride, band * stride, run.width, ahead, terms, parts);
    double lanes[kLanes];
    store(lanes, xsimd::haddp(parts));
    for (int k = 0; k < kLanes; ++k) sums.put(i + k * band, lanes[k]);
  }
}

template <class T>
GRAMIAN_INLINE double sum_one_row(const DirectRun& run, DirectTerms terms, std::int64_t row) {
  const std::ptrdiff_t offset = row * run.row_stride;
  if (run.side_by_side && run.width >= kLanes) {
    Batch parts[1];
    dot_rows<T>(terms.columns[0] + offset, 0, run.width, 0, terms, parts);
    return xsimd::reduce_add(parts[0]);
  }
  double sum = 0;
  for (int j = 0; j < run.width; ++j) {
    sum += terms.slopes[j] * (read<T>(run.start(terms.columns, j) + offset) - terms.shifts[j]);
  }
  return sum;
}

template <class T>
void add_typed(const DirectRun& run, DirectTerms terms, std::int64_t first, int rows, Sums sums) {
  const auto add_batches = [&](std::int64_t row, int count, Sums to) {
    if (!run.side_by_side) return add_packed<T>(run.width, terms, row, count, to);
    const auto kernel = run.width > kLanes + 4      ? add_long_rows<T>
                        : run.width >= kWidestBlock ? add_short_rows<T, kWidestBlock>
                                                    : add_short_rows<T, 2>;
    kernel(run, terms, row, count, to);
  };
  const int whole = rows / kLanes * kLanes;
  if (whole == 0) {
    for (int i = 0; i < rows; ++i) sums.put(i, sum_one_row<T>(run, terms, first + i));
    return;
  }
  add_batches(first, whole, sums);
  if (whole == rows) return;
  // The last rows go in a batch too, so that equal rows get equal bits. It starts from their sums.
  double last[kLanes]{};
  const int again = kLanes - (rows - whole);
  if (!sums.fresh) store(last, load(sums.values + rows - kLanes));
  add_batches(first + rows - kLanes, kLanes, {last, sums.fresh});
  for (int k = again; k < kLanes; ++k) sums.values[rows - kLanes + k] = last[k];
}

void add(const DirectRun& run, const DirectTerms& terms, std::int64_t first, int rows,
         double* sums) {
  const auto kernel = run.single ? add_typed<float> : add_typed<double>;
  kernel(run, terms, first, rows, {sums, run.first == 0});
}

int finish(const double* sums, int rows, Wide level, double* out, int* faults) {
  int found = 0, i = 0;
  for (; i + kLanes <= rows; i += kLanes) {
    const Batch value = (load(sums + i) + level.lo) + level.hi;
    store(out + i, value);
    for (auto bad = xsimd::isnan(value - value).mask(); bad != 0; bad &= bad - 1) {
      if (found + 2 * kLanes >= DirectKernels::kMaxFaults) return DirectKernels::kMaxFaults;
      faults[found++] = i + __builtin_ctzll(bad);
    }
  }
  for (; i < rows; ++i) {
    out[i] = (sums[i] + level.lo) + level.hi;
    if (!__builtin_isfinite(out[i])) faults[found++] = i;
  }
  return found;
}

}  // namespace

const DirectKernels direct_kernels{add, finish};

}  // namespace gramian::GRAMIAN_TARGET
