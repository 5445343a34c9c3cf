#include "gramian/robust/simplex.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/predict/predictor.hpp"
#include "gramian/robust/lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

GRAMIAN_INLINE Peak largest_size(const double* values, int count) {
  return find_peak(0, count,
                   [&](int k) GRAMIAN_LAMBDA_INLINE { return xsimd::abs(load(values + k)); });
}

// The first basis is d = -reach, t = 0.
void minimax(const Tile& shared, double reach, double* space) {
  const Tile rows = shared;
  const int t = rows.columns - 1, padded = (t / kMaxLanes + 1) * kMaxLanes;
  double *const point = space, *const normal = point + padded, *const rates = normal + padded;
  // Row k loosens constraint k of the basis, and keeps the others.
  const Tile edges{rates + padded, nullptr, padded, t + 1, t + 1, padded, {}};
  double* const misses = edges.column(t + 1);
  for (int k = 0; k <= t; ++k) {
    point[k] = k < t ? -reach : 0;
    edges.column(k)[k] = 1;
  }
  const auto combine = combine_kernels.combine;  // This target's table.
  for (int pivot = 0; pivot < 20 * (t + 1); ++pivot) {
    checkpoint(std::int64_t{rows.rows + t} * t);
    combine(rows, 0, t, point, -1, rows.column(t), misses);
    const Peak row = largest_size(misses, rows.rows), side = largest_size(point, t);
    double worst = row.value - point[t];
    if (side.value - reach > worst) {
      worst = side.value - reach;
      for (int j = 0; j <= t; ++j) normal[j] = 0;
      normal[side.position] = point[side.position] > 0 ? -1 : 1;
    } else {
      const double sign = __builtin_copysign(1, misses[row.position]);
      for (int j = 0; j < t; ++j) normal[j] = sign * rows.column(j)[row.position];
      normal[t] = 1;
    }
    if (!(worst > 1e-12)) break;
    combine(edges, 0, t + 1, normal, 1, nullptr, rates);
    // The constraint whose multiplier reaches 0 first leaves. Of those at 0, the steepest does.
    const auto [speed, leaving] = find_peak(0, t + 1, [&](int k) GRAMIAN_LAMBDA_INLINE {
      const Batch rate = load(rates + k), multiplier = xsimd::abs(load(edges.column(t) + k));
      return xsimd::select(rate > Batch(1e-9), rate / (multiplier + 1e-14), Batch(0.0));
    });
    if (speed == 0) break;
    const double inverse = 1 / rates[leaving];
    double* const along = normal;
    for (int j = 0; j <= t; ++j) {
      along[j] = edges.column(j)[leaving] * inverse;
      point[j] += worst * along[j];
    }
    for (int k = 0; k <= t; k += kLanes) {
      const Batch rate = load(rates + k);
      const auto left = positions(k) == Batch(leaving);
#pragma GCC unroll 4
      for (int j = 0; j <= t; ++j) {
        double* const part = edges.column(j) + k;
        store(part,
              xsimd::select(left, Batch(along[j]), xsimd::fnma(rate, Batch(along[j]), load(part))));
      }
    }
  }
}

}  // namespace

const SimplexKernels simplex_kernels{minimax};

}  // namespace gramian::GRAMIAN_TARGET
