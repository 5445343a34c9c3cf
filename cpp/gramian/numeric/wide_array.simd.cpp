#include "gramian/numeric/wide_array.hpp"

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void add_scaled(WideOut y, Wide a, WideIn x, std::ptrdiff_t count) {
  const WideBatch factor = broadcast(a);
  std::ptrdiff_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(y + i, load(y + i) + factor * load(x + i));
  for (; i < count; ++i) y.set(i, y[i] + a * x[i]);
}

Wide dot(WideIn a, WideIn b, std::ptrdiff_t count) {
  Wide total;
  std::ptrdiff_t i = 0;
  if (count >= 2 * kLanes) {
    // Two chains, because a double-double sum takes seven dependent operations.
    WideBatch even = broadcast({}), odd = even;
    for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
      even += load(a + i) * load(b + i);
      odd += load(a + (i + kLanes)) * load(b + (i + kLanes));
    }
    double hi[kLanes], lo[kLanes];
    const WideOut lanes{hi, lo};
    store(lanes, even + odd);
    for (int half = kLanes / 2; half > 0; half /= 2) {
      for (int j = 0; j < half; ++j) lanes.set(j, lanes[j] + lanes[j + half]);
    }
    total = lanes[0];
  }
  for (; i < count; ++i) total += a[i] * b[i];
  return total;
}

}  // namespace

const WideKernels wide_kernels{add_scaled, dot};

}  // namespace gramian::GRAMIAN_TARGET
