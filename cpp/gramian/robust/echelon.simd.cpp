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

// Of kLanes rows, a row to a lane.
GRAMIAN_INLINE Batch pick(const double* column, const int* rows) {
  return [&]<int... Lane>(std::integer_sequence<int, Lane...>) GRAMIAN_LAMBDA_INLINE {
    return Batch(column[rows[Lane]]...);
  }(std::make_integer_sequence<int, kLanes>{});
}

unsigned solve_lanes(const Tile& shared, const int* rows, const double* origin, int order,
                     const double* units, double* entries) {
  const Tile tile = shared;
  const int width = tile.columns;
  constexpr int kStrip = kRegisters / 4;
  unsigned solved = 0;
  for (int lane = 0; lane < kMaxLanes; lane += kLanes) {
    const auto at = [=](std::ptrdiff_t i, std::ptrdiff_t j) GRAMIAN_LAMBDA_INLINE {
      return entries + (i * width + j) * kMaxLanes + lane;
    };
    xsimd::batch_bool<double> sound(true);
    for (int i = 0; i < order && xsimd::any(sound); ++i) {
      const int* const given = rows + i * kMaxLanes + lane;
      Batch inverse(0.0);
      // A strip of row i stays in registers while the rows before it clear their columns.
      for (int first = 0; first < width; first += kStrip) {
        with_constant<kStrip>(
            width - first < kStrip ? width - first : kStrip, [&](auto size) GRAMIAN_LAMBDA_INLINE {
              Batch row[kStrip];
              unrolled<size>([&](int j) GRAMIAN_LAMBDA_INLINE {
                row[j] = origin && i == 0 ? Batch(origin[first + j])
                                          : pick(tile.column(first + j), given);
              });
              for (int k = 0; k < i && k < first; ++k) {
                const Batch factor = load(at(i, k));
                unrolled<size>([&](int j) GRAMIAN_LAMBDA_INLINE {
                  row[j] = xsimd::fnma(factor, load(at(k, first + j)), row[j]);
                });
              }
              unrolled<size>([&](auto k) GRAMIAN_LAMBDA_INLINE {
                if (first + k > i) return store(at(i, first + k), row[k] * inverse);
                store(at(i, first + k), row[k]);
                if (first + k == i) {
                  inverse = 1.0 / row[k];
                  sound = sound & (xsimd::abs(row[k]) > 1e-4 * units[i] * load(at(i, 0)));
                  return;
                }
                unrolled<size - 1 - k>([&](int j) GRAMIAN_LAMBDA_INLINE {
                  row[k + 1 + j] =
                      xsimd::fnma(row[k], load(at(first + k, first + k + 1 + j)), row[k + 1 + j]);
                });
              });
            });
      }
    }
    for (int j = order; j < width && xsimd::any(sound); ++j) {
      for (int i = order - 2; i >= 0; --i) {
        Batch rest = load(at(i, j));
        for (int k = order - 1; k > i; --k)
          rest = xsimd::fnma(load(at(i, k)), load(at(k, j)), rest);
        store(at(i, j), rest);
      }
    }
    solved |= static_cast<unsigned>(sound.mask()) << lane;
  }
  return solved;
}

}  // namespace

const EchelonKernels echelon_kernels{add, solve_lanes};

}  // namespace gramian::GRAMIAN_TARGET
