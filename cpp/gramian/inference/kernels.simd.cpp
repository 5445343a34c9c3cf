#include "gramian/inference/kernels.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void scale_rows(const Tile& shared_in, const double* factors, const Tile& shared_out) {
  const Tile in = shared_in, out = shared_out;
  for (int row = 0; row < in.padded_rows; row += kLanes) {
    const Batch factor = load(factors + row);
    for (int j = 0; j < in.columns; ++j) {
      store(out.column(j) + row, load(in.column(j) + row) * factor);
    }
  }
}

void row_dots(const Tile& shared_a, const Tile& shared_b, double* out) {
  const Tile a = shared_a, b = shared_b;
  for (int row = 0; row < a.padded_rows; row += kLanes) {
    Batch sum(0.0);
    for (int j = 0; j < a.columns; ++j) {
      sum = xsimd::fma(load(a.column(j) + row), load(b.column(j) + row), sum);
    }
    store(out + row, sum);
  }
}

void add_column_dots(const Tile& tile, const double* factors, double* sums) {
  for (int j = 0; j < tile.columns; ++j) {
    const double* const column = tile.column(j);
    Batch lanes(0.0);
    for (int row = 0; row < tile.padded_rows; row += kLanes) {
      lanes += load(column + row) * load(factors + row);
    }
    sums[j] += xsimd::reduce_add(lanes);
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

bool any_small(const double* values, const double* roots, int rows, double bound) {
  auto found = Batch(0.0) != Batch(0.0);
  for (int row = 0; row < rows; row += kLanes) {
    found = found | ((xsimd::abs(load(values + row)) < bound) & (load(roots + row) != 0.0));
  }
  return xsimd::any(found);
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

const InferenceKernels inference_kernels{scale_rows,    row_dots, add_column_dots, add_powers,
                                         squared_steps, add,      any_small,       scatter};

}  // namespace gramian::GRAMIAN_TARGET
