// When a fit from plain sums needs no second opinion. Only *.simd.cpp files include this.
//
// Let e_j^2 be variable j's sum of squares about its shift, so that rounding moves the entry
// (i, j) of the normal equations A b = c by about u e_i e_j. With K = sum of e_j^2 inv(A)_jj and
// size^2 = e_y^2 + sum of (b_j e_j)^2, to first order
//   a parameter moves by   u size sqrt(K v), where v is its entry on the inverse's diagonal;
//   v moves by             u K v;
//   ssr moves by           u size^2.
// An answer is certain if each of these is under kTolerance of its figure.
#pragma once

#include "gramian/many/lanes.hpp"

namespace gramian::GRAMIAN_TARGET {

constexpr double kTolerance = 1e-9;
// Sums of squares between these neither underflowed nor overflowed.
constexpr double kLeastSum = 1e-250, kGreatestSum = 1e280;
// With N the terms' noise, |N v|^2 is at most trace(N inv(A) N) v' A v. So a trace below this
// leaves no combination v within the noise, and the rank is full beyond doubt.
constexpr double kGreatestBlur = 0.1;

template <class Number>
constexpr double kUnit = kCareful<Number> ? 0x1p-105 : 0x1p-53;

// u^2, after so many roundings. They mostly add as a random walk.
template <class Number, class T>
GRAMIAN_INLINE T likely_rounding_squared(T roundings) {
  return (kUnit<Number> * kUnit<Number>)*(8.0 + 0.5 * roundings);
}

// u, where they add in step, as those of a repeated value can.
template <class Number, class T>
GRAMIAN_INLINE T worst_rounding(T roundings) {
  return kUnit<Number> * (4.0 + 0.125 * roundings);
}

}  // namespace gramian::GRAMIAN_TARGET
