// Double-double arithmetic: a number is the unevaluated sum hi + lo, about 106 bits.
// After Dekker (1971) and Knuth (TAOCP 4.2.2). Written for doubles and SIMD batches alike.
// Sums are accurate to 2^-104 of their operands' size, not of their result's.
#pragma once

#include <cmath>

// Code compiled for one SIMD target must never be shared with another by the linker.
#define GRAMIAN_INLINE [[gnu::always_inline]] inline

namespace gramian {

#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
constexpr bool kFusedFma = true;
#else
constexpr bool kFusedFma = false;
#endif

template <class T>
struct Pair {
  T hi{}, lo{};
};

using Wide = Pair<double>;

template <class T>
GRAMIAN_INLINE Pair<T> exact_sum(T a, T b) {
  const T sum = a + b;
  const T from_b = sum - a;
  return {sum, (a - (sum - from_b)) + (b - from_b)};
}

// exact_sum for |large| >= |small|.
template <class T>
GRAMIAN_INLINE Pair<T> renormalise(T large, T small) {
  const T sum = large + small;
  return {sum, small - (sum - large)};
}

template <class T>
GRAMIAN_INLINE Pair<T> exact_product(T a, T b) {
  const T product = a * b;
  if constexpr (kFusedFma) {
    using std::fma;
    return {product, fma(a, b, -product)};
  } else {
    const T splitter(134217729.0);  // 2^27 + 1 cuts a double into two 26-bit halves.
    const T big_a = splitter * a, big_b = splitter * b;
    const T a1 = big_a - (big_a - a), a2 = a - a1;
    const T b1 = big_b - (big_b - b), b2 = b - b1;
    return {product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2};
  }
}

template <class T>
GRAMIAN_INLINE Pair<T> operator-(Pair<T> a) {
  return {-a.hi, -a.lo};
}

template <class T>
GRAMIAN_INLINE Pair<T> operator+(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = exact_sum(a.hi, b.hi);
  return renormalise(sum.hi, sum.lo + (a.lo + b.lo));
}

template <class T>
GRAMIAN_INLINE Pair<T> operator-(Pair<T> a, Pair<T> b) {
  return a + -b;
}

// A sum whose low word is left to grow, so that each step of a long one waits for one addition.
template <class T>
GRAMIAN_INLINE Pair<T> loose_sum(Pair<T> a, Pair<T> b) {
  const Pair<T> sum = exact_sum(a.hi, b.hi);
  return {sum.hi, a.lo + (sum.lo + b.lo)};
}

// A product whose low word may be a bit or two too large, which does no harm in a sum.
template <class T>
GRAMIAN_INLINE Pair<T> loose_product(Pair<T> a, Pair<T> b) {
  const Pair<T> product = exact_product(a.hi, b.hi);
  return {product.hi, product.lo + (a.hi * b.lo + a.lo * b.hi)};
}

template <class T>
GRAMIAN_INLINE Pair<T> operator*(Pair<T> a, Pair<T> b) {
  const Pair<T> product = loose_product(a, b);
  return renormalise(product.hi, product.lo);
}

template <class T>
GRAMIAN_INLINE Pair<T> operator/(Pair<T> a, Pair<T> b) {
  const T first = a.hi / b.hi;
  const Pair<T> back = exact_product(first, b.hi);
  return renormalise(first, (((a.hi - back.hi) - back.lo) + (a.lo - first * b.lo)) / b.hi);
}

// For a > 0.
template <class T>
GRAMIAN_INLINE Pair<T> square_root(Pair<T> a) {
  using std::sqrt;
  const T root = sqrt(a.hi);
  const Pair<T> back = exact_product(root, root);
  return renormalise(root, (((a.hi - back.hi) - back.lo) + a.lo) / (root + root));
}

template <class T>
GRAMIAN_INLINE void operator+=(Pair<T>& a, Pair<T> b) {
  a = a + b;
}

template <class T>
GRAMIAN_INLINE void operator-=(Pair<T>& a, Pair<T> b) {
  a = a - b;
}

GRAMIAN_INLINE double square(double a) { return a * a; }

}  // namespace gramian
