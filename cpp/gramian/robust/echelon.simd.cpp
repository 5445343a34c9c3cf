#include "gramian/robust/echelon.hpp"

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// A sum that is this small against its terms has cancelled, and is 0.
GRAMIAN_INLINE Batch unless_cancelled(Batch sum, Batch size) {
  return xsimd::select(xsimd::abs(sum) > 1e-10 * size, sum, Batch(0.0));
}

bool add(Echelon& shared, const double* values, std::ptrdiff_t step) {
  const auto [rows, sizes, stride, gains, columns, width, right_sides, rank] = shared;
  const int slots = width - rank, last = slots - 1;
  double *const fresh = rows + rank * stride, *const factors = sizes + stride;
  for (int k = 0; k < width; ++k) fresh[k] = values[columns[k] * step] * gains[columns[k]];
  for (int i = 0; i < rank; ++i) factors[i] = fresh[width - 1 - i];
  for (int k = 0; k < slots; k += kLanes) store(sizes + k, xsimd::abs(load(fresh + k)));
  for (int i = 0; i < rank; ++i) {
    if (factors[i] == 0) continue;  // As in most rows of dummies.
    const Batch factor(factors[i]);
    for (int k = 0; k < slots; k += kLanes) {
      const Batch term = factor * load(rows + i * stride + k);
      store(fresh + k, load(fresh + k) - term);
      store(sizes + k, load(sizes + k) + xsimd::abs(term));
    }
  }
  for (int k = 0; k < slots; k += kLanes) {
    store(fresh + k, unless_cancelled(load(fresh + k), load(sizes + k)));
  }

  int pivot = 0;
  double largest = 0;
  for (int k = right_sides; k < slots; ++k) {
    const double size = __builtin_fabs(fresh[k]);
    pivot = size > largest ? k : pivot;
    largest = size > largest ? size : largest;
  }
  if (largest == 0) return false;
  const int column = columns[pivot];
  columns[pivot] = columns[last];
  columns[last] = column;
  for (int i = 0; i <= rank; ++i) {
    factors[i] = rows[i * stride + pivot];
    rows[i * stride + pivot] = rows[i * stride + last];
  }

  for (int k = 0; k < last; k += kLanes) store(fresh + k, load(fresh + k) / factors[rank]);
  for (int i = 0; i < rank; ++i) {
    if (factors[i] == 0) continue;
    const Batch factor(factors[i]);
    for (int k = 0; k < last; k += kLanes) {
      const Batch old = load(rows + i * stride + k);
      store(rows + i * stride + k,
            unless_cancelled(xsimd::fnma(factor, load(fresh + k), old), xsimd::abs(old)));
    }
  }
  ++shared.rank;
  return true;
}

}  // namespace

const EchelonKernels echelon_kernels{add};

}  // namespace gramian::GRAMIAN_TARGET
