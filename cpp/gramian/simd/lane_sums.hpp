// Sums that run in SIMD lanes, and how they end. Only *.simd.cpp files include this.
#pragma once

#include "gramian/numeric/tile.hpp"
#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {

constexpr int pad(int count) { return (count + kLanes - 1) / kLanes * kLanes; }

// Lane k is the sum of the lanes of sums[First + k].
template <int First, int Count>
GRAMIAN_INLINE Batch add_lanes(const Batch (&sums)[Count]) {
  Batch group[kLanes];
  unrolled<kLanes>([&](auto k) GRAMIAN_LAMBDA_INLINE {
    group[k] = sums[First + k < Count ? First + k : First];
  });
  return xsimd::haddp(group);
}

// Adds the lanes of each of `sums` to its total, of which there are pad(Count). The totals' low
// words are left for their reader to renormalise.
template <int Count>
GRAMIAN_INLINE void add_to_totals(const Batch (&sums)[Count], WideOut totals) {
  unrolled<pad(Count) / kLanes>([&](auto group) GRAMIAN_LAMBDA_INLINE {
    const WideOut at = totals + group * kLanes;
    const WideBatch sum = exact_sum(load(at.hi), add_lanes<group * kLanes>(sums));
    store(at, {sum.hi, sum.lo + load(at.lo)});
  });
}

// Tallies up to 1,000 weights, more than which would overflow the product of their mantissas.
// That product and the sum of the exponents give the sum of the logarithms for one call of log.
class WeightTally {
 public:
  GRAMIAN_INLINE void add(Batch weights) {
    const auto absent = weights == Batch(0.0);
    const Batch factors = xsimd::select(absent, Batch(1.0), weights);
    const Bits bits = xsimd::bitwise_cast<std::uint64_t>(factors);
    exponents_ += bits >> 52;
    mantissas_ *= xsimd::bitwise_cast<double>((bits & Bits(kFraction)) | Bits(kBias << 52));
    least_ = xsimd::min(least_, factors);
    sum_ += weights;
    absent_ += __builtin_popcountll(absent.mask());
  }

  // The least weight that is not 0. `tally` is right only if this is a normal, positive number.
  GRAMIAN_INLINE double least() const { return xsimd::reduce_min(least_); }

  GRAMIAN_INLINE Tally tally(int count) const {
    const double exponent = static_cast<double>(xsimd::reduce_add(exponents_)) - kBias * count;
    return {count - absent_, 0, xsimd::reduce_add(sum_),
            __builtin_log(xsimd::reduce_mul(mantissas_)) + exponent * 0.6931471805599453};
  }

 private:
  using Bits = xsimd::batch<std::uint64_t>;
  static constexpr std::uint64_t kBias = 1023, kFraction = (std::uint64_t{1} << 52) - 1;

  Bits exponents_{0};
  Batch mantissas_{1.0}, least_{1.0}, sum_{0.0};
  int absent_ = 0;
};

constexpr double kLeastNormal = 0x1p-1022;

}  // namespace gramian::GRAMIAN_TARGET
