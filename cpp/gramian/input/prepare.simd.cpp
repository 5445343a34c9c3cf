#include "gramian/input/prepare.hpp"

#include "gramian/input/element.hpp"
#include "gramian/input/weight_tally.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Where a row from `i` on has weight, all its terms, and some target.
GRAMIAN_INLINE Batch::batch_bool_type serves_a_target(const Tile& tile, int targets, int i) {
  const auto present = [&](int j) GRAMIAN_LAMBDA_INLINE {
    return !xsimd::isnan(load(tile.column(j) + i));
  };
  Batch::batch_bool_type serves(false);
  for (int j = tile.columns - targets; j < tile.columns; ++j) serves = serves | present(j);
  for (int j = 1; j < tile.columns - targets; ++j) serves = serves & present(j);
  return serves & (load(tile.column(0) + i) > Batch(0.0));
}

bool sweep(Tile& result, int targets, bool drop) {
  const Tile tile = result;
  const Batch zero(0.0);
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    Batch faults = zero;
    for (int j = 0; j < tile.columns; ++j) {
      const Batch value = load(tile.column(j) + i);
      faults |= value - value;
    }
    const auto bad = xsimd::isnan(faults);
    if (!xsimd::any(bad)) continue;
    const int dropped = __builtin_popcountll((bad & (load(tile.column(0) + i) != zero)).mask());
    if (dropped > 0 && !drop) return false;
    result.tally.dropped += dropped;
    if (targets > 1) result.tally.uneven |= xsimd::any(bad & serves_a_target(tile, targets, i));
    for (int j = 0; j < tile.columns; ++j) {
      const Batch value = load(tile.column(j) + i);
      if (xsimd::any(xsimd::abs(value) == Batch(kInfinity))) return false;
      store(tile.column(j) + i, xsimd::select(bad, zero, value));
      if (tile.low) {
        double* low = tile.wide_column(j).lo + i;
        store(low, xsimd::select(bad, zero, load(low)));
      }
    }
  }
  return true;
}

bool take_roots(Tile& result) {
  const Tile tile = result;
  const Batch zero(0.0);
  WeightTally weights;
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch weight = load(tile.column(0) + i);
    weights.add(weight);
    if (tile.low) {
      const WideBatch root = square_root(WideBatch{weight, zero});
      const auto absent = weight == zero;
      store(tile.wide_column(0) + i,
            {xsimd::select(absent, zero, root.hi), xsimd::select(absent, zero, root.lo)});
    } else {
      store(tile.column(0) + i, xsimd::sqrt(weight));
    }
  }
  if (weights.least() < 0) return false;
  result.tally = weights.tally(tile.padded_rows);
  result.tally.dropped = tile.tally.dropped;
  result.tally.uneven = tile.tally.uneven;
  if (weights.least() < kLeastNormal) {
    result.tally.log_weight = 0;
    for (int i = 0; i < tile.rows; ++i) {
      if (tile.column(0)[i] > 0) result.tally.log_weight += 2 * __builtin_log(tile.column(0)[i]);
    }
  }
  return true;
}

void weigh(const Tile& shared) {
  const Tile tile = shared;
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    if (tile.low) {
      const WideBatch root = load(tile.wide_column(0) + i);
      for (int j = 1; j < tile.columns; ++j) {
        const WideOut at = tile.wide_column(j) + i;
        store(at, load(at) * root);
      }
    } else {
      const Batch root = load(tile.column(0) + i);
      for (int j = 1; j < tile.columns; ++j)
        store(tile.column(j) + i, load(tile.column(j) + i) * root);
    }
  }
}

void take_powers(const Tile& shared, int degree, double gain, WideIn shifts) {
  const Tile tile = shared;
  const Batch zero(0.0);
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    // An absent row may hold a value whose powers overflow.
    const auto present = load(tile.column(0) + i) != zero;
    const Batch gains = xsimd::select(present, Batch(gain), zero);
    if (tile.low) {
      const WideBatch t = load(tile.wide_column(1) + i) * WideBatch{gains, zero};
      WideBatch power = t;
      for (int k = 0; k < degree; ++k, power = power * t) {
        store(tile.wide_column(1 + k) + i, power - broadcast(shifts[k]));
      }
    } else {
      const Batch t = load(tile.column(1) + i) * gains;
      Batch power = t;
      for (int k = 0; k < degree; ++k, power *= t) {
        const Batch shifted = (power - shifts.hi[k]) - shifts.lo[k];
        store(tile.column(1 + k) + i, xsimd::select(present, shifted, zero));
      }
    }
  }
}

void shift_carefully(WideOut column, int rows, Wide shift, Wide scale) {
  if (shift.hi == 0 && scale.hi == 1) return;
  for (int i = 0; i < rows; i += kLanes) {
    const WideBatch shifted = load(column + i) - broadcast(shift);
    store(column + i, scale.hi == 1 ? shifted : shifted * broadcast(scale));
  }
}

}  // namespace

const PrepareKernels prepare_kernels{sweep, take_roots, weigh, take_powers, shift_carefully};

}  // namespace gramian::GRAMIAN_TARGET
