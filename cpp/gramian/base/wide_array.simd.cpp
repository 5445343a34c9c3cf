#include "gramian/base/wide_array.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void add_scaled(WideOut y, Wide a, WideIn x, std::ptrdiff_t count) {
  const WideBatch factor = broadcast(a);
  std::ptrdiff_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(y + i, load(y + i) + loose_product(factor, load(x + i)));
  for (; i < count; ++i) y.set(i, y[i] + loose_product(a, x[i]));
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
      sum = loose_sum(sum, loose_product(load(a + i), load(b + i)));
    // Halve the lanes until one is left.
    if constexpr (kLanes > 4) sum = loose_sum(sum, rotated<4>(sum));
    if constexpr (kLanes > 2) sum = loose_sum(sum, rotated<2>(sum));
    sum = loose_sum(sum, rotated<1>(sum));
    total = {sum.hi.first(), sum.lo.first()};
  }
  for (; i < count; ++i) total = loose_sum(total, loose_product(a[i], b[i]));
  return exact_sum(total.hi, total.lo);
}

}  // namespace

const WideKernels wide_kernels{add_scaled, dot};

}  // namespace gramian::GRAMIAN_TARGET
