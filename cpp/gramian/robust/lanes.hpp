// What the elimination kernels share. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {

// The positions that a batch loaded from position `first` holds.
GRAMIAN_INLINE Batch positions(int first) {
  static constexpr double kCounting[kMaxLanes] = {0, 1, 2, 3, 4, 5, 6, 7};
  return load(kCounting) + static_cast<double>(first);
}

struct Peak {
  double value;
  int position;
};

// The largest value from position `begin` up to `end`, or 0 if none is positive. `values(k)` gives
// the batch at k, a multiple of kLanes.
template <class Values>
GRAMIAN_INLINE Peak find_peak(int begin, int end, Values values) {
  Batch best(0.0), where(0.0);
  for (int k = 0; k < end; k += kLanes) {
    const Batch value = values(k), here = positions(k);
    const auto better = (value > best) & (here >= Batch(begin)) & (here < Batch(end));
    best = xsimd::select(better, value, best);
    where = xsimd::select(better, here, where);
  }
  const double top = xsimd::reduce_max(best);
  double lanes[kLanes];
  store(lanes, where);
  return {top, static_cast<int>(lanes[__builtin_ctzll((best == Batch(top)).mask())])};
}

// Covers `count` positions with calls of body(first, batches). The second is a constant, and small
// enough for that many batches to stay in registers.
template <class Body>
GRAMIAN_INLINE void in_strips(int count, Body body) {
  constexpr int kMost = 4;
  for (int first = 0; first < count; first += kMost * kLanes) {
    const int left = (count - first + kLanes - 1) / kLanes;
    with_constant<kMost>(left < kMost ? left : kMost,
                         [&](auto batches) GRAMIAN_LAMBDA_INLINE { body(first, batches); });
  }
}

}  // namespace gramian::GRAMIAN_TARGET
