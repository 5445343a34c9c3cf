// Sums of products without rounding error, for four operations a product where two_product and
// two_sum take ten. The sum starts at a bias of four times a bound on its partial sums. It then
// changes by less than a factor of two, so each step that it takes, new - old, is exact, and a
// fused multiply-add recovers what the step lost.
#pragma once

#include "gramian/base/wide.hpp"

namespace gramian {

// sum += a * b. Returns what rounding lost.
template <class T>
GRAMIAN_INLINE T add_to_biased(T a, T b, T& sum) {
  const T old = sum;
  if constexpr (kFusedFma) {
    sum = fma(a, b, old);
    return fms(a, b, sum - old);
  } else {
    const Pair<T> product = exact_product(a, b);
    sum = old + product.hi;
    return (product.hi - (sum - old)) + product.lo;
  }
}

// value - level - the sum of slope * other, with an error relative to the result.
template <class T>
struct BiasedResidual {
  T bias, sum, lost;

  // `bound` is at least |value| + the sum of |slope * other|.
  GRAMIAN_INLINE void start(T value, T bound) {
    bias = T(4) * bound;
    sum = bias + value;
    lost = value - (sum - bias);
  }
  GRAMIAN_INLINE void subtract(T slope, T other) { lost += add_to_biased(-slope, other, sum); }
  GRAMIAN_INLINE T finish(T level) const { return ((sum - bias) - level) + lost; }
};

}  // namespace gramian
