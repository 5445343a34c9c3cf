#include "gramian/moments/narrow.hpp"

#include "gramian/base/biased_sum.hpp"
#include "gramian/base/lane_sums.hpp"
#include "gramian/input/strides.hpp"
#include "gramian/input/weight_tally.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

constexpr int kAhead = 4096;  // Bytes, in each packed column.

GRAMIAN_INLINE Batch read_packed(NarrowRows::Packed column, std::int64_t row) {
  const auto read = [&]<class T>(T) GRAMIAN_LAMBDA_INLINE {
    prefetch<1>(column.data, row * sizeof(T) + kAhead);
    return Batch(Packet<T, kLanes>::read(column.data + row * sizeof(T)));
  };
  return column.single ? read(float{}) : read(double{});
}

template <class T, int Width>
GRAMIAN_INLINE void read_side_by_side(const std::byte* from, std::ptrdiff_t stride, Batch* out) {
  constexpr int kBlock = Width >= kWidestBlock ? kWidestBlock : 2;
  for_each_column_of_view<T, kBlock>(
      from, stride, Width, [&](int j, int, Batch value) GRAMIAN_LAMBDA_INLINE { out[j] = value; });
}

template <int Count, bool SideBySide>
GRAMIAN_INLINE void read_variables(const NarrowRows& rows, std::int64_t row,
                                   Batch (&values)[Count]) {
  if constexpr (SideBySide) {
    const std::byte* const from = rows.columns[0].data + row * rows.row_stride;
    if (rows.columns[0].single) {
      read_side_by_side<float, Count - 1>(from, rows.row_stride, values);
    } else {
      read_side_by_side<double, Count - 1>(from, rows.row_stride, values);
    }
  }
  unrolled<Count>([&](int j) GRAMIAN_LAMBDA_INLINE {
    if (!SideBySide || j == Count - 1) values[j] = read_packed(rows.columns[j], row);
  });
}

// Returns the rows' sizes.
template <int Count>
GRAMIAN_INLINE Batch decorrelate(const NarrowRows& rows, Batch (&values)[Count]) {
  Batch sizes(0.0);
  unrolled<Count>([&](int i) GRAMIAN_LAMBDA_INLINE {
    sizes = xsimd::fma(xsimd::abs(values[i]), Batch(rows.substitutions[i].scale), sizes);
  });
  unrolled<Count>([&](auto from_last) GRAMIAN_LAMBDA_INLINE {
    constexpr int i = Count - 1 - from_last;
    const Substitution& step = rows.substitutions[i];
    if (step.count == 0) return void(values[i] -= step.level);
    BiasedResidual<Batch> residual;
    residual.start(values[i], sizes * step.reach);
    unrolled<i>([&](int j) GRAMIAN_LAMBDA_INLINE {
      if (rows.slopes[i][j] != 0) residual.subtract(Batch(rows.slopes[i][j]), values[j]);
    });
    values[i] = residual.finish(Batch(step.level));
  });
  return sizes;
}

template <int Count, bool SideBySide, bool Weighted, bool Decorrelated>
[[gnu::noinline]] std::int64_t sum_rows(const NarrowRows rows, std::int64_t first, std::int64_t end,
                                        WideIn shifts, WideOut totals, Tally& tally,
                                        double& largest_row) {
  constexpr int kPairs = (Count + 1) * (Count + 2) / 2;
  // As many terms in a lane as in a tile, before they go to double-double.
  constexpr int kBlock = (Decorrelated ? 16 : 64) * kLanes;
  while (end - first >= kLanes) {
    const int count = end - first >= kBlock ? kBlock : (end - first) / kLanes * kLanes;
    Batch sums[kPairs];
    unrolled<kPairs>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
    WeightTally weights;
    Batch largest(0.0);
    for (std::int64_t row = first; row < first + count; row += kLanes) {
      Batch values[Count], weight;
      read_variables<Count, SideBySide>(rows, row, values);
      if constexpr (Weighted) weights.add(weight = read_packed(rows.weights, row));
      if constexpr (Decorrelated) largest = xsimd::max(largest, decorrelate(rows, values));
      unrolled<Count>([&](auto i) GRAMIAN_LAMBDA_INLINE {
        constexpr int kRow = (i + 1) * (i + 2) / 2;
        values[i] = (values[i] - shifts.hi[i]) - shifts.lo[i];
        Batch left = values[i];
        if constexpr (Weighted) left *= weight;
        sums[kRow] += left;
        unrolled<i + 1>([&](int j) GRAMIAN_LAMBDA_INLINE {
          sums[kRow + 1 + j] = xsimd::fma(left, values[j], sums[kRow + 1 + j]);
        });
      });
    }
    Batch probe(0.0);
    unrolled<Count>([&](int i) GRAMIAN_LAMBDA_INLINE { probe += sums[(i + 1) * (i + 2) / 2]; });
    if (xsimd::any(xsimd::isnan(probe - probe)) || weights.least() < kLeastNormal) break;
    const Tally added = Weighted ? weights.tally(count) : Tally{count, 0, 1.0 * count, 0};
    sums[0] = Batch(added.weight / kLanes);
    add_to_totals(sums, totals);
    tally += added;
    if constexpr (Decorrelated)
      largest_row = xsimd::reduce_max(xsimd::max(largest, Batch(largest_row)));
    first += count;
  }
  return first;
}

// body(flag) with a constant argument.
template <class Body>
GRAMIAN_INLINE void with_flag(bool flag, Body body) {
  flag ? body(std::true_type{}) : body(std::false_type{});
}

std::int64_t sum(const NarrowRows& rows, std::int64_t begin, std::int64_t end, WideIn shifts,
                 WideOut totals, Tally& tally, double& largest_row) {
  with_constant<NarrowRows::kMaxVariables - 1>(rows.variables - 1, [&]<class Rest>(Rest) {
    with_flag(rows.row_stride != 0, [&]<class SideBySide>(SideBySide) {
      with_flag(rows.weights.data, [&]<class Weighted>(Weighted) {
        with_flag(rows.decorrelated, [&]<class Decorrelated>(Decorrelated) {
          constexpr bool kSideBySide = SideBySide::value && Rest::value > 1;
          begin = sum_rows<Rest::value + 1, kSideBySide, Weighted::value, Decorrelated::value>(
              rows, begin, end, shifts, totals, tally, largest_row);
        });
      });
    });
  });
  return begin;
}

}  // namespace

const NarrowKernels narrow_kernels{sum};

}  // namespace gramian::GRAMIAN_TARGET
