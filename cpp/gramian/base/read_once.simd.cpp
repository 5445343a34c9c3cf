#include "gramian/base/read_once.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

double sum(const double* values, std::ptrdiff_t count) {
  constexpr int kStreams = 4;  // The hardware prefetcher keeps more loads in flight for several.
  const std::ptrdiff_t length = count / (kStreams * kLanes) * kLanes;
  Batch sums[kStreams] = {0.0, 0.0, 0.0, 0.0};
  for (std::ptrdiff_t i = 0; i < length; i += kLanes) {
    unrolled<kStreams>([&](int k)
                           GRAMIAN_LAMBDA_INLINE { sums[k] += load(values + k * length + i); });
  }
  double total = xsimd::reduce_add((sums[0] + sums[1]) + (sums[2] + sums[3]));
  for (std::ptrdiff_t i = kStreams * length; i < count; ++i) total += values[i];
  return total;
}

}  // namespace

const ReadKernels read_kernels{sum};

}  // namespace gramian::GRAMIAN_TARGET
