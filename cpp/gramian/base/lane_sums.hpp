// Sums that run in SIMD lanes, and how they end. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"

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

}  // namespace gramian::GRAMIAN_TARGET
