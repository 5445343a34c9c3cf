#include "gramian/moments/refine.hpp"

#include "gramian/simd/lane_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Count` batches at once, since each sum waits for the one before.
template <int Count>
GRAMIAN_INLINE void take_batches(const Tile& tile, int row, Wide level, int terms,
                                 const double* slopes, int target) {
  WideBatch sums[Count];
  const auto subtract = [&](int column, double slope) GRAMIAN_LAMBDA_INLINE {
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      const WideBatch x = load(tile.wide_column(column) + row + k * kLanes);
      const WideBatch product = exact_product(Batch(-slope), x.hi);
      const WideBatch sum = exact_sum(sums[k].hi, product.hi);
      sums[k] = {sum.hi, sums[k].lo + (sum.lo + xsimd::fma(Batch(-slope), x.lo, product.lo))};
    });
  };
  unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
    sums[k] = load(tile.wide_column(target) + row + k * kLanes);
    sums[k].lo = xsimd::fnma(Batch(level.lo), load(tile.column(0) + row + k * kLanes), sums[k].lo);
  });
  subtract(0, level.hi);
  for (int j = 0; j < terms; ++j) {
    if (slopes[j] != 0) subtract(1 + j, slopes[j]);
  }
  unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
    store(tile.column(target) + row + k * kLanes, sums[k].hi + sums[k].lo);
  });
}

void take_residuals(const Tile& shared, Wide level, int terms, const double* slopes, int target) {
  constexpr int kAtOnce = 4;
  const Tile tile = shared;
  int row = 0;
  for (; row + kAtOnce * kLanes <= tile.padded_rows; row += kAtOnce * kLanes)
    take_batches<kAtOnce>(tile, row, level, terms, slopes, target);
  for (; row < tile.padded_rows; row += kLanes)
    take_batches<1>(tile, row, level, terms, slopes, target);
}

void add_products(const Tile& shared, int target, WideOut totals) {
  const Tile tile = shared;
  const int last = tile.columns - 1;
  for (int first = 0; first <= last; first += kLanes) {
    Batch sums[kLanes];
    unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
    for (int i = 0; i < tile.padded_rows; i += kLanes) {
      unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE {
        const double* other = tile.column(first + k < last ? first + k : last);
        sums[k] = xsimd::fma(load(other + i), load(tile.column(target) + i), sums[k]);
      });
    }
    add_to_totals(sums, totals + first);
  }
}

}  // namespace

const RefineKernels refine_kernels{take_residuals, add_products};

}  // namespace gramian::GRAMIAN_TARGET
