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

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens, only the coefficient's effect is kept, if that would else outgrow y itself or
// if it rests on a few entries.
template <class T>
GRAMIAN_INLINE void rein(At<T> at, const sgd::Averaging& of, T squares, T share, double* coef) {
  const T narrowing = share * (of.now.weight / of.before.weight), value = at(coef);
  const auto huge = value * squares * value > T(4 * of.flat_loss);
  const auto wild = narrowing < T(0.25) && (huge || at(of.before.entries) < T(6));
  at.set(coef, select(wild, value * xsimd::sqrt(narrowing), value));
}

// A column's time passes with its squares, since rows in which it stood still say nothing of its
// coefficient. It also passes with its entries, or one large entry would stop the clock.
//
// With s the earlier rows' share of the squares, the chunk takes the part 1 - s of the ridge R. The
// earlier iterates were shrunk by R / s, which is too much. If the chunk's steps are pulled towards
// kept (1 - s) / (s (1 - kept)) of the old average and not towards zero, then the new average
// solves the normal equations with R, whatever the curvature. A ridge for each row needs no such
// help.
Totals<1> plan(sgd::Averaging of, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* leverage) GRAMIAN_LAMBDA_INLINE {
    const T now = at.information(of.now, of.centred);
    const T s = select(now > T(0), at.information(of.before, of.centred) / now, T(0));
    const T of_entries = at(of.before.entries) / xsimd::max(at(of.now.entries), T(1));
    const T kept = sgd::raised(xsimd::min(s, of_entries), of.power);
    at.set(of.kept, kept);
    rein(at, of, now, s, of.coef);
    rein(at, of, now, s, of.iterate);
    leverage[0] += select(now > T(0), 1.0 - s, T(0));
    if (!of.ridge) return;
    const T part = select(kept > T(0) && kept < T(1), kept * (1.0 - s) / (s * (1.0 - kept)), T(0));
    at.set(of.ridge, of.whole_ridge * (1.0 - s));
    at.set(of.anchor, of.fixed_share * part * at(of.coef));
  });
}

void average(const double* coef, const double* kept, double mass, double* sum, int begin, int end) {
  const double per_mass = 1 / mass;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T of_chunk = at(sum) * per_mass;
    at.set(sum, of_chunk + at(kept) * (at(coef) - of_chunk));
  });
}

}  // namespace

const sgd::ScalesKernels scales_kernels{conclude, follow, standardise, limit, plan, average};

}  // namespace gramian::GRAMIAN_TARGET
