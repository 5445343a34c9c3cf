#include "gramian/sgd/scales.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::DeviationSums;
using sgd::ScalesIn;
using sgd::ScalesOut;
using sgd::Totals;
using xsimd::max;
using xsimd::select;

Totals<2> conclude(const DeviationSums* sums, ScalesOut scales, double rows, int begin, int end) {
  const double weight = scales.weight, per_weight = 1 / weight;
  const double least = 1e-290 * max(weight, 1.0), most = 1e295 * xsimd::min(weight, 1.0);
  return sum_in_lanes<2>(begin, end, [&]<class T>(At<T> at, T* counts) GRAMIAN_LAMBDA_INLINE {
    const T sum = at(sums, &DeviationSums::sum), raw = at(sums, &DeviationSums::squares);
    const T peak = at(sums, &DeviationSums::peak), offset = sum * per_weight;
    const Pair<T> shift = at(scales.mean), mean = shift + Pair<T>{offset, T(0)};
    const T squares = max(raw - offset * sum, T(0));
    const auto sound =
        (peak == T(0) || raw >= T(least)) && raw + squares + weight * mean.hi * mean.hi < T(most);
    at.set(scales.mean, mean);
    at.set(scales.squares, select(sound, squares, T(kNaN)));
    at.set(scales.peak, peak);
    // A shift is a central value of its column, so a column of mostly zeros has none.
    at.set(scales.entries, select(shift.hi == T(0), at(sums, &DeviationSums::entries), T(rows)));
    counts[0] += select(sound, T(0), T(1));
    counts[1] += select(squares < 1e-12 * raw, T(1), T(0));
  });
}

// Chan, Golub and LeVeque (1979).
Totals<1> follow(ScalesIn before, ScalesOut chunk, double chunk_rows, int begin, int end) {
  const double share = chunk.weight / (before.weight + chunk.weight);
  const double root = __builtin_sqrt(before.weight * share);
  const double root_a_row = root / __builtin_sqrt(chunk_rows);
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* faults) GRAMIAN_LAMBDA_INLINE {
    const Pair<T> then = at(before.mean), gap = at(chunk.mean) - then;
    const T between = root * gap.hi;
    const T squares = at(before.squares) + (at(chunk.squares) + between * between);
    // A chunk of one row has no deviations but that from the rows before it.
    const T jump = root_a_row * xsimd::abs(gap.hi);
    const auto vanishes = jump > T(0) && squares < T(1e-290);
    at.set(chunk.mean, then + gap * Pair<T>{T(share), T(0)});
    at.set(chunk.squares, select(vanishes, T(kNaN), squares));
    at.set(chunk.peak, max(max(at(before.peak), at(chunk.peak)), jump));
    at.set(chunk.entries, at(before.entries) + at(chunk.entries));
    at.set(chunk.rounding, max(at(before.rounding), at(chunk.rounding)));
    faults[0] += select(vanishes, T(1), T(0));
  });
}

Totals<1> standardise(ScalesIn seen, bool centred, double ridge, sgd::Floor floor, double* metric,
                      int begin, int end) {
  const double per_weight = 1 / seen.weight;
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* length) GRAMIAN_LAMBDA_INLINE {
    const T variance = at.information(seen, centred) * per_weight;
    const T noise = centred ? at(seen.rounding) * at(seen.mean.hi) : T(0);
    const T least = at.floor(seen, floor) * per_weight;
    const T scale = select(variance > noise * noise, 1.0 / max(variance + ridge, least), T(0));
    at.set(metric, scale);
    length[0] += variance * scale;
  });
}

void limit(const double* peak, double rate, double* metric, int begin, int end) {
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T reach = rate * (at(peak) * at(peak));
    at.set(metric, select(at(metric) * reach > T(1), 1.0 / reach, at(metric)));
  });
}

}  // namespace

const sgd::ScalesKernels scales_kernels{conclude, follow, standardise, limit};

}  // namespace gramian::GRAMIAN_TARGET
