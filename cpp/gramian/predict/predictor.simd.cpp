#include "gramian/predict/predictor.hpp"

#include "gramian/base/batch.hpp"
#include "gramian/base/interrupt.hpp"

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
  with_constant<7>((tile.padded_rows - row) / kLanes, run);
}

// `Height` output columns by `Batches` batches of rows, with all their sums in registers.
template <int Height, int Batches>
GRAMIAN_INLINE void transform_block(const Tile& in, const double* matrix, int used, int row,
                                    double* out, std::ptrdiff_t stride) {
  Batch sums[Height * Batches];
  unrolled<Height * Batches>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
  for (int j = 0; j < used; ++j) {
    unrolled<Height * Batches>([&](int k) GRAMIAN_LAMBDA_INLINE {
      sums[k] = xsimd::fma(Batch(matrix[k / Batches * in.columns + j]),
                           load(in.column(j) + row + k % Batches * kLanes), sums[k]);
    });
  }
  unrolled<Height * Batches>([&](int k) GRAMIAN_LAMBDA_INLINE {
    store(out + k / Batches * stride + row + k % Batches * kLanes, sums[k]);
  });
}

void transform(const Tile& shared, const double* matrix, const Tile& out) {
  constexpr int kHeight = 4, kBatches = kRegisters / 8;
  const Tile in = shared;
  for (int k = 0; k < out.columns; k += kHeight, matrix += kHeight * in.columns) {
    const int height = out.columns - k < kHeight ? out.columns - k : kHeight;
    int used = 0;  // A whitener is often triangular.
    for (int i = 0; i < height; ++i) {
      int end = in.columns;
      const double* const line = matrix + i * in.columns;
      while (end - kLanes >= used && xsimd::all(load(line + end - kLanes) == Batch(0.0))) {
        end -= kLanes;
      }
      while (end > used && line[end - 1] == 0) --end;
      used = end;
    }
    with_constant<kHeight>(height, [&](auto h) {
      int row = 0;
      for (; row + kBatches * kLanes <= in.padded_rows; row += kBatches * kLanes) {
        transform_block<h, kBatches>(in, matrix, used, row, out.column(k), out.stride);
      }
      for (; row + 2 * kLanes <= in.padded_rows; row += 2 * kLanes) {
        transform_block<h, 2>(in, matrix, used, row, out.column(k), out.stride);
      }
      for (; row < in.padded_rows; row += kLanes) {
        transform_block<h, 1>(in, matrix, used, row, out.column(k), out.stride);
      }
    });
    if (k % 64 == 0) checkpoint(std::int64_t{64} * in.columns * in.rows);
  }
}

void deliver(const Tile& shared, const double* values, Wide level, double* __restrict out,
             std::ptrdiff_t stride) {
  const Tile tile = shared;
  for (int i = 0; i < tile.rows; ++i) {
    out[i * stride] = (values[i] + level.lo) + (tile.values[i] != 0 ? level.hi : kNaN);
  }
}

}  // namespace

const CombineKernels combine_kernels{combine, transform, deliver};

}  // namespace gramian::GRAMIAN_TARGET
