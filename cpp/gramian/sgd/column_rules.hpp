// What automatic SGD does with one column, or a Batch of them. Only *.simd.cpp files include this.
#pragma once

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {

// 1 for a column of one entry, falling to 0 for one that has enough. With squares about zero, there
// are at least squares / peak^2 entries, and at least sum^2 / squares.
template <class T>
GRAMIAN_INLINE T rareness(T mean, T centred_squares, T peak, double weight, sgd::Rarity rarity) {
  const T of_mean = weight * mean * mean, squares = centred_squares + of_mean;
  const T entries = xsimd::max(squares / (peak * peak), rarity.rows * (of_mean / squares));
  const T rare = xsimd::min((rarity.enough - entries) * (1 / (rarity.enough - 1)), T(1));
  return xsimd::select(peak > T(0) && entries < T(rarity.enough), rare, T(0));
}

// `noise` is the rounding error of the column's values.
template <class T>
GRAMIAN_INLINE T metric_of(T variance, T noise, double ridge, T floor) {
  return xsimd::select(variance > noise * noise, 1.0 / xsimd::max(variance + ridge, floor), T(0));
}

template <class T>
GRAMIAN_INLINE T limited(T metric, T peak, double rate) {
  const T reach = rate * (peak * peak);
  return xsimd::select(metric * reach > T(1), 1.0 / reach, metric);
}

// The share of a column's sum of squares that came before this chunk. It is the column's clock:
// for a steady stream that is the row count again, and rows in which a column stood still say
// nothing of its coefficient.
template <class T>
GRAMIAN_INLINE T clock_of(T before, T now) {
  return xsimd::select(now > T(0), before / now, T(0));
}

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens until the coefficient's effect outgrows y itself, only the effect is kept.
// `narrowing` is the earlier variance over that of now, and `of_y` is y's sum of squares.
template <class T>
GRAMIAN_INLINE T reined(T coef, T squares, T narrowing, double of_y) {
  const auto wild = narrowing < T(0.25) && coef * squares * coef > T(of_y);
  if constexpr (!std::is_same_v<T, double>) {
    if (xsimd::none(wild)) return coef;
  }
  return xsimd::select(wild, coef * xsimd::sqrt(narrowing), coef);
}

// The chunk takes the part 1 - s of the ridge R, for the clock s, and has weight 1 - s^3 in the
// average. The earlier iterates were shrunk by R / s, which is too much. If these steps are pulled
// towards s^2 / (1 + s + s^2) of the old average and not towards zero, then the new average solves
// the normal equations with R, whatever the curvature. A ridge for each row needs no such help,
// since it grows with the clock: `fixed_share` is the part that does not.
template <class T>
GRAMIAN_INLINE T anchor_of(T coef, T s, double fixed_share) {
  return fixed_share * s * s / (1.0 + s + s * s) * coef;
}

template <class T>
GRAMIAN_INLINE T averaged(T coef, T of_chunk, T s) {
  return coef + (1.0 - s * s * s) * (of_chunk - coef);
}

// The curvature of the earlier rows' loss is a guess: the diagonal, with room for correlation. That
// overstates a move which correlated columns cancel, so it fades for a column that more than a few
// rows hold. There averaging keeps the answer safe.
template <class T>
GRAMIAN_INLINE T curvature_of(T squares, T peak) {
  const T crowd = xsimd::select(squares > T(0), squares / (6.0 * peak * peak), T(0));
  return 6.0 * squares / (1.0 + crowd * crowd);
}

}  // namespace gramian::GRAMIAN_TARGET
