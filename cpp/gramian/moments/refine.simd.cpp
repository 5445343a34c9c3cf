#include "gramian/moments/refine.hpp"

#include "gramian/simd/lane_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void take_residuals(const Tile& shared, int terms, const double* slopes, int target) {
  const Tile tile = shared;
  const WideOut out = tile.wide_column(target);
  for (int j = 0; j < terms; ++j) {
    if (slopes[j] == 0) continue;
    const Batch slope(-slopes[j]);
    for (int i = 0; i < tile.padded_rows; i += kLanes) {
      const WideBatch x = load(tile.wide_column(1 + j) + i);
      const WideBatch product = exact_product(slope, x.hi);
      const WideBatch sum = exact_sum(load(out.hi + i), product.hi);
      store(out + i, {sum.hi, load(out.lo + i) + (sum.lo + xsimd::fma(slope, x.lo, product.lo))});
    }
  }
  for (int i = 0; i < tile.padded_rows; i += kLanes)
    store(out.hi + i, load(out.hi + i) + load(out.lo + i));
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
