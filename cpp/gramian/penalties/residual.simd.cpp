#include "gramian/penalties/residual.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

double plain_dot(const double* a, const double* b, int length) {
  // Two sums take turns, since each step waits for the one before.
  Batch sum(0.0), other(0.0);
  for (int i = 0; i < length; i += kLanes) {
    const Batch next = xsimd::fma(load(a + i), load(b + i), other);
    other = sum;
    sum = next;
  }
  return xsimd::reduce_add(sum + other);
}

}  // namespace

const ResidualKernels residual_kernels{plain_dot};

}  // namespace gramian::GRAMIAN_TARGET
