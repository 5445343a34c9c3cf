#include "gramian/robust/echelon.hpp"

#include "gramian/robust/lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// A sum that is this small against its terms has cancelled, and is 0.
GRAMIAN_INLINE Batch unless_cancelled(Batch sum, Batch size) {
  return xsimd::select(xsimd::abs(sum) > 1e-10 * size, sum, Batch(0.0));
}

// Writes what the rows so far leave of `given`, which is in the order of the slots, below them.
GRAMIAN_INLINE void reduce(const Echelon& echelon, const double* given) {
  in_strips(echelon.width - echelon.rank, [&](int first, auto batches) GRAMIAN_LAMBDA_INLINE {
    Batch sums[batches()], sizes[batches()];
    unrolled<batches()>([&](int k) GRAMIAN_LAMBDA_INLINE {
      sums[k] = load(given + first + k * kLanes);
      sizes[k] = xsimd::abs(sums[k]);
    });
    for (int i = 0; i < echelon.rank; ++i) {
      const Batch factor(given[echelon.width - 1 - i]);
      unrolled<batches()>([&](int k) GRAMIAN_LAMBDA_INLINE {
        const Batch term = factor * load(echelon.row(i) + first + k * kLanes);
        sums[k] -= term;
        sizes[k] += xsimd::abs(term);
      });
    }
    unrolled<batches()>([&](int k) GRAMIAN_LAMBDA_INLINE {
      store(echelon.row(echelon.rank) + first + k * kLanes, unless_cancelled(sums[k], sizes[k]));
    });
  });
}

// Clears the slot `pivot` by the new row, and moves the last slot into its place. That happens in
// registers, since a batch cannot be loaded until a store to one of its lanes has retired.
GRAMIAN_INLINE void eliminate(const Echelon& echelon, int pivot, double* factors) {
  const int rank = echelon.rank, last = echelon.width - rank - 1;
  for (int i = 0; i <= rank; ++i) factors[i] = echelon.row(i)[pivot];
  in_strips(last, [&](int first, auto batches) GRAMIAN_LAMBDA_INLINE {
    const auto moved = [&](const double* row, int k) GRAMIAN_LAMBDA_INLINE {
      const int at = first + k * kLanes;
      return xsimd::select(positions(at) == Batch(pivot), Batch(row[last]), load(row + at));
    };
    Batch fresh[batches()];
    unrolled<batches()>([&](int k) GRAMIAN_LAMBDA_INLINE {
      fresh[k] = moved(echelon.row(rank), k) / factors[rank];
      store(echelon.row(rank) + first + k * kLanes, fresh[k]);
    });
    for (int i = 0; i < rank; ++i) {
      const Batch factor(factors[i]);
      unrolled<batches()>([&](int k) GRAMIAN_LAMBDA_INLINE {
        const Batch old = moved(echelon.row(i), k);
        store(echelon.row(i) + first + k * kLanes,
              unless_cancelled(xsimd::fnma(factor, fresh[k], old), xsimd::abs(old)));
      });
    }
  });
}

bool add(Echelon& shared, const double* values, std::ptrdiff_t step) {
  const Echelon echelon = shared;
  int* const columns = echelon.columns;
  for (int k = 0; k < echelon.width; ++k) {
    echelon.scratch[k] = values[columns[k] * step] * echelon.gains[columns[k]];
  }
  reduce(echelon, echelon.scratch);
  const int slots = echelon.width - echelon.rank;
  const auto [largest, pivot] = find_peak(
      echelon.right_sides, slots,
      [&](int k) GRAMIAN_LAMBDA_INLINE { return xsimd::abs(load(echelon.row(echelon.rank) + k)); });
  if (largest == 0) return false;
  const int column = columns[pivot];
  columns[pivot] = columns[slots - 1];
  columns[slots - 1] = column;
  eliminate(echelon, pivot, echelon.scratch);
  ++shared.rank;
  return true;
}

unsigned solve_lanes(double* entries, int order, int width, const double* units) {
  unsigned solved = 0;
  for (int lane = 0; lane < kMaxLanes; lane += kLanes) {
    const auto at = [&](int i, int j) GRAMIAN_LAMBDA_INLINE {
      return entries + (i * width + j) * kMaxLanes + lane;
    };
    // Takes from row i the multiple of row k that clears its column k, from column `first` on.
    const auto clear = [&](int i, int k, int first) GRAMIAN_LAMBDA_INLINE {
      const Batch factor = load(at(i, k));
      for (int j = first; j < width; ++j)
        store(at(i, j), xsimd::fnma(factor, load(at(k, j)), load(at(i, j))));
    };
    xsimd::batch_bool<double> sound(true);
    for (int i = 0; i < order && xsimd::any(sound); ++i) {
      for (int k = 0; k < i; ++k) clear(i, k, k + 1);
      const Batch pivot = load(at(i, i)), inverse = 1.0 / pivot;
      sound = sound & (xsimd::abs(pivot) > 1e-4 * units[i] * load(at(i, 0)));
      for (int j = i + 1; j < width; ++j) store(at(i, j), load(at(i, j)) * inverse);
    }
    for (int k = order - 1; k > 0 && xsimd::any(sound); --k) {
      for (int i = 0; i < k; ++i) clear(i, k, order);
    }
    solved |= static_cast<unsigned>(sound.mask()) << lane;
  }
  return solved;
}

}  // namespace

const EchelonKernels echelon_kernels{add, solve_lanes};

}  // namespace gramian::GRAMIAN_TARGET
