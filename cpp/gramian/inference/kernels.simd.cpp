#include "gramian/inference/kernels.hpp"

#include "gramian/parallel/interrupt.hpp"
#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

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
      while (end > used && matrix[i * in.columns + end - 1] == 0) --end;
      used = end;
    }
    with_constant<kHeight>(height, [&](auto h) {
      int row = 0;
      for (; row + kBatches * kLanes <= in.padded_rows; row += kBatches * kLanes) {
        transform_block<h, kBatches>(in, matrix, used, row, out.column(k), out.stride);
      }
      for (; row < in.padded_rows; row += kLanes) {
        transform_block<h, 1>(in, matrix, used, row, out.column(k), out.stride);
      }
    });
    if (k % 64 == 0) checkpoint(std::int64_t{64} * in.columns * in.rows);
  }
}

void scale_rows(const Tile& shared_in, const double* factors, const Tile& shared_out) {
  const Tile in = shared_in, out = shared_out;
  for (int row = 0; row < in.padded_rows; row += kLanes) {
    const Batch factor = load(factors + row);
    for (int j = 0; j < in.columns; ++j) {
      store(out.column(j) + row, load(in.column(j) + row) * factor);
    }
  }
}

void row_squares(const Tile& shared, double* out) {
  const Tile tile = shared;
  for (int row = 0; row < tile.padded_rows; row += kLanes) {
    Batch sum(0.0);
    for (int j = 0; j < tile.columns; ++j) {
      const Batch value = load(tile.column(j) + row);
      sum = xsimd::fma(value, value, sum);
    }
    store(out + row, sum);
  }
}

void add_powers(const double* values, const double* roots, int rows, bool repeats, double shift,
                double* sums) {
  const Batch zero(0.0);
  Batch lanes[4]{zero, zero, zero, zero};
  for (int row = 0; row < rows; row += kLanes) {
    const Batch root = load(roots + row), value = load(values + row) - shift;
    Batch power = repeats ? root * root : xsimd::select(root != zero, Batch(1.0), zero);
    unrolled<4>([&](int k) GRAMIAN_LAMBDA_INLINE { lanes[k] += power *= value; });
  }
  for (int k = 0; k < 4; ++k) sums[k] += xsimd::reduce_add(lanes[k]);
}

double squared_steps(const double* values, int exact) {
  Batch lanes(0.0);
  int row = 1;
  for (; row + kLanes <= exact; row += kLanes) {
    const Batch step = load(values + row) - load(values + row - 1);
    lanes = xsimd::fma(step, step, lanes);
  }
  double sum = xsimd::reduce_add(lanes);
  for (; row < exact; ++row) sum += square(values[row] - values[row - 1]);
  return sum;
}

void add(const double* a, const double* b, std::ptrdiff_t rows, double* out) {
  for (std::ptrdiff_t row = 0; row < rows; row += kLanes) {
    store(out + row, load(a + row) + load(b + row));
  }
}

void scatter(const Tile& shared, const std::ptrdiff_t* places, double* sums) {
  constexpr int kGroup = 12;
  const Tile tile = shared;
  for (int j = 0; j < tile.columns; j += kGroup) {
    with_constant<kGroup>(tile.columns - j < kGroup ? tile.columns - j : kGroup, [&](auto count) {
      for (int row = 0; row < tile.rows; ++row) {
        double* const __restrict to = sums + places[row] + j;
        const double* const __restrict from = tile.column(j) + row;
        unrolled<count>([&](int k) GRAMIAN_LAMBDA_INLINE { to[k] += from[k * tile.stride]; });
      }
    });
  }
}

}  // namespace

const InferenceKernels inference_kernels{transform,     scale_rows, row_squares, add_powers,
                                         squared_steps, add,        scatter};

}  // namespace gramian::GRAMIAN_TARGET
