#include "gramian/numeric/wide_array.hpp"

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void add_scaled(WideOut y, Wide a, WideIn x, std::ptrdiff_t count) {
  const WideBatch factor = broadcast(a);
  std::ptrdiff_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(y + i, load(y + i) + loose_product(factor, load(x + i)));
  for (; i < count; ++i) y.set(i, y[i] + loose_product(a, x[i]));
}

// The low words are left to grow until the end, so that each step waits for one addition only.
template <class T>
GRAMIAN_INLINE void add_loosely(Pair<T>& total, Pair<T> term) {
  const Pair<T> sum = exact_sum(total.hi, term.hi);
  total = {sum.hi, total.lo + (sum.lo + term.lo)};
}

template <int Lanes>
GRAMIAN_INLINE WideBatch rotated(WideBatch value) {
  return {xsimd::rotate_left<Lanes % kLanes>(value.hi),
          xsimd::rotate_left<Lanes % kLanes>(value.lo)};
}

Wide dot(WideIn a, WideIn b, std::ptrdiff_t count) {
  Wide total;
  std::ptrdiff_t i = 0;
  if (count >= kLanes) {
    WideBatch sum = broadcast({});
    for (; i + kLanes <= count; i += kLanes)
      add_loosely(sum, loose_product(load(a + i), load(b + i)));
    // Halve the lanes until one is left.
    if constexpr (kLanes > 4) add_loosely(sum, rotated<4>(sum));
    if constexpr (kLanes > 2) add_loosely(sum, rotated<2>(sum));
    add_loosely(sum, rotated<1>(sum));
    total = {sum.hi.first(), sum.lo.first()};
  }
  for (; i < count; ++i) add_loosely(total, loose_product(a[i], b[i]));
  return exact_sum(total.hi, total.lo);
}

}  // namespace

const WideKernels wide_kernels{add_scaled, dot};

}  // namespace gramian::GRAMIAN_TARGET
