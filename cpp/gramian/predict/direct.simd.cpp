#include "gramian/predict/direct.hpp"

#include "gramian/simd/transpose.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

template <class T>
void add_packed(const std::byte* from, int rows, double slope, Wide shift, double* sums) {
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    prefetch<1>(from, i * sizeof(T) + 2048);
    const Batch value =
        (Batch(Packet<T, kLanes>::read(from + i * sizeof(T))) - shift.hi) - shift.lo;
    store(sums + i, xsimd::fma(value, Batch(slope), load(sums + i)));
  }
}

template <class T, int Block>
void add_side_by_side(const Strided from, int rows, int width, const double* slopes, WideIn shifts,
                      double* sums) {
  for (std::ptrdiff_t i = 0; i < rows; i += kLanes) {
    Batch parts[Block];
    unrolled<Block>([&](int k)
                        GRAMIAN_LAMBDA_INLINE { parts[k] = k ? Batch(0.0) : load(sums + i); });
    for_each_column<T, Block>(from.data + i * from.stride, from.stride, width,
                              [&](std::ptrdiff_t j, int k, Batch value) GRAMIAN_LAMBDA_INLINE {
                                parts[k] = xsimd::fma((value - shifts.hi[j]) - shifts.lo[j],
                                                      Batch(slopes[j]), parts[k]);
                              });
    unrolled<Block - 1>([&](int k) GRAMIAN_LAMBDA_INLINE { parts[0] += parts[k + 1]; });
    store(sums + i, parts[0]);
  }
}

void add(bool single, const Strided& from, int rows, int width, const double* slopes, WideIn shifts,
         double* sums) {
  const auto run = [&]<class T>(T) {
    if (width == 1) return add_packed<T>(from.data, rows, slopes[0], shifts[0], sums);
    const auto kernel =
        width >= kWidestBlock ? add_side_by_side<T, kWidestBlock> : add_side_by_side<T, 2>;
    kernel(from, rows, width, slopes, shifts, sums);
  };
  single ? run(float{}) : run(double{});
}

bool finish(const double* sums, int rows, Wide level, double* out) {
  Batch faults(0.0);
  for (int i = 0; i < rows; i += kLanes) {
    const Batch value = (load(sums + i) + level.lo) + level.hi;
    store(out + i, value);
    faults |= value - value;
  }
  return !xsimd::any(xsimd::isnan(faults));
}

}  // namespace

const DirectKernels direct_kernels{add, finish};

}  // namespace gramian::GRAMIAN_TARGET
