#include "gramian/linalg/multiply.hpp"
#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

constexpr int kPanel = MultiplyKernels::kPanel, kBatches = kPanel / kLanes;
// Eight sums in progress hide the latency of two FMA units.
constexpr int kAtOnce = 8 / kBatches;

template <int Rows>
GRAMIAN_INLINE void multiply_rows(const double* a, std::ptrdiff_t step, const double* panel,
                                  std::ptrdiff_t k, int width, double* c, std::ptrdiff_t stride) {
  Batch sums[Rows * kBatches];
  for (Batch& sum : sums) sum = Batch(0.0);
  for (std::ptrdiff_t l = 0; l < k; ++l) {
    unrolled<Rows * kBatches>([&](int s) GRAMIAN_LAMBDA_INLINE {
      const Batch values = load(panel + l * kPanel + s % kBatches * kLanes);
      sums[s] = xsimd::fma(Batch(a[s / kBatches * step + l]), values, sums[s]);
    });
  }
  alignas(64) double done[Rows * kPanel];
  unrolled<Rows * kBatches>([&](int s)
                                GRAMIAN_LAMBDA_INLINE { store(done + s * kLanes, sums[s]); });
  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < width; ++j) c[i * stride + j] = done[i * kPanel + j];
  }
}

void by_panel(const double* a, std::ptrdiff_t step, const double* panel, int m, int k, int width,
              double* c, std::ptrdiff_t stride) {
  std::ptrdiff_t i = 0;
  for (; i + kAtOnce <= m; i += kAtOnce) {
    multiply_rows<kAtOnce>(a + i * step, step, panel, k, width, c + i * stride, stride);
  }
  for (; i < m; ++i) multiply_rows<1>(a + i * step, step, panel, k, width, c + i * stride, stride);
}

}  // namespace

const MultiplyKernels multiply_kernels{by_panel};

}  // namespace gramian::GRAMIAN_TARGET
