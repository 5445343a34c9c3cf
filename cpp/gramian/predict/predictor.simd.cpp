#include "gramian/predict/predictor.hpp"

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void combine(const Tile& shared, int first, int count, const double* coefficients, double sign,
             const double* start, double* out) {
  const Tile tile = shared;
  int row = 0;
  const auto run = [&]<int Batches>(std::integral_constant<int, Batches>) {
    for (; row + Batches * kLanes <= tile.padded_rows; row += Batches * kLanes) {
      Batch sums[Batches];
      unrolled<Batches>([&](int k) GRAMIAN_LAMBDA_INLINE {
        sums[k] = start ? load(start + row + k * kLanes) : Batch(0.0);
      });
      for (int j = 0; j < count; ++j) {
        const Batch coefficient(sign * coefficients[j]);
        unrolled<Batches>([&](int k) GRAMIAN_LAMBDA_INLINE {
          sums[k] =
              xsimd::fma(coefficient, load(tile.column(first + j) + row + k * kLanes), sums[k]);
        });
      }
      unrolled<Batches>([&](int k)
                            GRAMIAN_LAMBDA_INLINE { store(out + row + k * kLanes, sums[k]); });
    }
  };
  run(std::integral_constant<int, 8>{});  // Eight chains hide the latency of a multiply-add.
  run(std::integral_constant<int, 1>{});
}

void deliver(const Tile& shared, const double* values, Wide level, double* __restrict out,
             std::ptrdiff_t stride) {
  const Tile tile = shared;
  for (int i = 0; i < tile.rows; ++i) {
    out[i * stride] = (values[i] + level.lo) + (tile.values[i] != 0 ? level.hi : kNaN);
  }
}

}  // namespace

const CombineKernels combine_kernels{combine, deliver};

}  // namespace gramian::GRAMIAN_TARGET
