// Counts and sums weights in SIMD lanes. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian::GRAMIAN_TARGET {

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
