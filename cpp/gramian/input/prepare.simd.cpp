#include "gramian/input/prepare.hpp"

#include "gramian/input/element.hpp"
#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

bool sweep(Tile& result, bool drop) {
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

// The logarithm of a product costs one call: mantissas are multiplied and exponents added.
class LogSum {
 public:
  GRAMIAN_INLINE void add(Batch positive) {
    const Bits bits = xsimd::bitwise_cast<std::uint64_t>(positive);
    exponents_ += bits >> 52;
    mantissas_ *= xsimd::bitwise_cast<double>((bits & Bits(kFraction)) | Bits(kBias << 52));
  }

  // At most 1,000 numbers may be added, or their mantissas overflow.
  GRAMIAN_INLINE double total(int count) const {
    const double exponent = static_cast<double>(xsimd::reduce_add(exponents_)) - kBias * count;
    return __builtin_log(xsimd::reduce_mul(mantissas_)) + exponent * 0.6931471805599453;
  }

 private:
  using Bits = xsimd::batch<std::uint64_t>;
  static constexpr std::uint64_t kBias = 1023, kFraction = (std::uint64_t{1} << 52) - 1;

  Bits exponents_{0};
  Batch mantissas_{1.0};
};

bool take_roots(Tile& tile) {
  double* const weights = tile.column(0);
  const int rows = tile.padded_rows;
  const Batch zero(0.0), one(1.0);
  Batch sum = zero, count = zero, least = one;
  LogSum logs;
  for (int i = 0; i < rows; i += kLanes) {
    const Batch weight = load(weights + i);
    const auto absent = weight == zero;
    const Batch factor = xsimd::select(absent, one, weight);
    sum += weight;
    count += xsimd::select(absent, zero, one);
    least = xsimd::min(least, factor);
    logs.add(factor);
  }
  const double smallest = xsimd::reduce_min(least);
  if (smallest < 0) return false;
  tile.tally.rows = static_cast<std::int64_t>(xsimd::reduce_add(count));
  tile.tally.weight = xsimd::reduce_add(sum);
  tile.tally.log_weight = logs.total(rows);
  if (smallest < std::numeric_limits<double>::min()) {  // A subnormal has no usable exponent.
    tile.tally.log_weight = 0;
    for (int i = 0; i < rows; ++i) {
      if (weights[i] > 0) tile.tally.log_weight += __builtin_log(weights[i]);
    }
  }
  for (int i = 0; i < rows; i += kLanes) {
    const Batch weight = load(weights + i);
    if (tile.low) {
      const WideBatch root = square_root(WideBatch{weight, zero});
      const auto absent = weight == zero;
      store(tile.wide_column(0) + i,
            {xsimd::select(absent, zero, root.hi), xsimd::select(absent, zero, root.lo)});
    } else {
      store(weights + i, xsimd::sqrt(weight));
    }
  }
  return true;
}

void weigh(const Tile& shared) {
  const Tile tile = shared;
  for (int j = 1; j < tile.columns; ++j) {
    for (int i = 0; i < tile.padded_rows; i += kLanes) {
      if (tile.low) {
        const WideOut at = tile.wide_column(j) + i;
        store(at, load(at) * load(tile.wide_column(0) + i));
      } else {
        store(tile.column(j) + i, load(tile.column(j) + i) * load(tile.column(0) + i));
      }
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
  for (int i = 0; i < rows; i += kLanes) {
    const WideBatch shifted = load(column + i) - broadcast(shift);
    store(column + i, scale.hi == 1 ? shifted : shifted * broadcast(scale));
  }
}

}  // namespace

const PrepareKernels prepare_kernels{sweep, take_roots, weigh, take_powers, shift_carefully};

}  // namespace gramian::GRAMIAN_TARGET
