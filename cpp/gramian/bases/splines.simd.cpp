#include "gramian/bases/splines.hpp"

#include "gramian/bases/batches.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Every spline is found for every row. All must be written anyway, and no knot is searched for.
void b_splines(const SplineRecurrence& shared, const double* x, int rows, double* scratch,
               double* out, std::int64_t stride) {
  const SplineRecurrence r = shared;
  for_each_batch(x, rows, [&](Batch at, int first, int count) GRAMIAN_LAMBDA_INLINE {
    const auto spline = [&](int i) GRAMIAN_LAMBDA_INLINE { return scratch + i * kLanes; };
    const auto times = [&](const Ramp& ramp, int i) GRAMIAN_LAMBDA_INLINE {
      return ((at - ramp.knot) * ramp.slope + ramp.level) * load(spline(i));
    };
    for (int i = 0; i < r.intervals; ++i) {
      const auto inside = at >= Batch(r.edges[i]) && at < Batch(r.edges[i + 1]);
      store(spline(i), xsimd::select(inside, Batch(1.0), at - at));
    }
    const Ramp* ramps = r.ramps;
    for (int d = 1; d <= r.degree; ++d) {
      for (int i = 0; i < r.intervals - d; ++i, ramps += 2) {
        store(spline(i), times(ramps[0], i) + times(ramps[1], i + 1));
      }
    }
    for (int i = 0; i < r.intervals - r.degree; ++i) {
      store_first(count, out + i * stride + first, load(spline(i)));
    }
  });
}

}  // namespace

const SplineKernels spline_kernels{b_splines};

}  // namespace gramian::GRAMIAN_TARGET
