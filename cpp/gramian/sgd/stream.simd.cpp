#include "gramian/sgd/stream.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::Eras;
using sgd::Totals;
using xsimd::select;

// A column's sum of squares, without and with the chunk.
template <class T>
struct Growth {
  GRAMIAN_INLINE Growth(At<T> at, const Eras& eras)
      : before(at.information(eras.before, eras.centred)),
        now(at.information(eras.now, eras.centred)),
        share(select(now > T(0), before / now, T(0))),
        narrowing(share * (eras.before.weight > 0 ? eras.now.weight / eras.before.weight : kNaN)),
        jumped(before > T(0) && narrowing < T(0.01) &&
               now > 100.0 * at.floor(eras.now, eras.floor)),
        was_rare(before > T(0) && at(eras.before.entries) < T(eras.floor.enough)) {}

  T before, now;
  T share;      // Of the earlier rows.
  T narrowing;  // The earlier variance over that of now.
  decltype(T() < T()) jumped, was_rare;
};

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens, only the coefficient's effect is kept, if that would else outgrow y itself or
// if it rests on a few entries.
template <class T>
GRAMIAN_INLINE T reined(T coef, const Growth<T>& growth, double y_squares) {
  const auto huge = coef * growth.now * coef > T(4 * y_squares);
  const auto wild = growth.narrowing < T(0.25) && (huge || growth.was_rare);
  if constexpr (!std::is_same_v<T, double>) {
    if (xsimd::none(wild)) return coef;
  }
  return select(wild, coef * xsimd::sqrt(growth.narrowing), coef);
}

// The share of a column's time that came before the chunk. Its time is its sum of squares: for a
// steady stream that is the row count again, and rows in which it stood still say nothing of its
// coefficient. But one large entry would stop that clock, and the average would keep the poor
// iterate of that moment. So while a few rows hold the squares, time also passes with the entries.
template <class T>
GRAMIAN_INLINE T time_before(At<T> at, const Eras& eras, const Growth<T>& growth) {
  const T entries = at(eras.now.entries), peak = at(eras.before.peak);
  const T new_entries = (entries - at(eras.before.entries)) / xsimd::max(entries, T(1));
  const T of_few = 6.0 * peak * peak, held = growth.before + eras.ridge;
  const T fewness = select(of_few < held, of_few / held, T(1));
  return xsimd::min(growth.share, 1.0 - fewness * new_entries);
}

// Whether an entry of the chunk holds much of its column's squares, and far more than its share.
template <class T>
GRAMIAN_INLINE auto has_new_spike(At<T> at, const Eras& eras, const Growth<T>& growth) {
  const T peak = at(eras.now.peak), entries = at(eras.now.entries), spike = peak * peak;
  return peak > at(eras.before.peak) && entries > T(5) && 4.0 * spike > growth.now &&
         spike > 30.0 / entries * (growth.now - spike);
}

template <class T>
GRAMIAN_INLINE T gap_of_means(At<T> at, const Eras& eras) {
  const Pair<T> then = at(eras.before.mean), now = at(eras.now.mean);
  return (then.hi - now.hi) + (then.lo - now.lo);
}

// With s the earlier rows' share, the chunk takes the part 1 - s of the ridge R. The earlier
// iterates were shrunk by R / s, which is too much. If the chunk's steps are pulled towards
// kept (1 - s) / (s (1 - kept)) of the old average and not towards zero, then the new average
// solves the normal equations with R, whatever the curvature. A ridge for each row needs no such
// help.
Totals<4> start(Eras eras, sgd::WalkStart start, int begin, int end) {
  return sum_in_lanes<4>(begin, end, [&]<class T>(At<T> at, T* sums) GRAMIAN_LAMBDA_INLINE {
    const Growth<T> growth(at, eras);
    const T s = growth.share, coef = reined(at(start.old_coef), growth, start.y_squares);
    const T kept = sgd::raised(time_before(at, eras, growth), start.power);
    at.set(start.coef, coef);
    at.set(start.iterate, reined(at(start.old_iterate), growth, start.y_squares));
    at.set(start.kept, kept);
    sums[0] += select(growth.jumped, T(1), T(0));
    sums[1] += select(has_new_spike(at, eras, growth), T(1), T(0));
    sums[2] += select(growth.now > T(0), 1.0 - s, T(0));
    const T peak = at(eras.now.peak);
    sums[3] += select(growth.now > T(0), peak * peak / growth.now * at(eras.now.entries), T(0));
    if (!start.ridge) return;
    const T part = select(kept > T(0) && kept < T(1), kept * (1.0 - s) / (s * (1.0 - kept)), T(0));
    at.set(start.ridge, start.whole_ridge * (1.0 - s));
    at.set(start.anchor, start.fixed_share * part * coef);
  });
}

void aim_at_jumps(Eras eras, double* gradient, int begin, int end) {
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const Growth<T> growth(at, eras);
    at.set(gradient, select(growth.jumped, at(gradient) / (growth.now + eras.ridge), T(0)));
  });
}

void average(const double* coef, const double* kept, double mass, double* sum, int begin, int end) {
  const double per_mass = 1 / mass;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T of_chunk = at(sum) * per_mass;
    at.set(sum, of_chunk + at(kept) * (at(coef) - of_chunk));
  });
}

Totals<1> mean_residual(Eras eras, const double* coef, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += gap_of_means(at, eras) * at(coef);
  });
}

// The curvature of the earlier rows' loss is a guess: the diagonal, with room for correlation. That
// overstates a move which correlated columns cancel, so it fades for a column that more than a few
// rows hold. There averaging keeps the answer safe.
Totals<1> recall(Eras eras, sgd::Memory memory, double* gradient, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* loss) GRAMIAN_LAMBDA_INLINE {
    const T squares = at.information(eras.before, eras.centred), peak = at(eras.before.peak);
    const T move = at(memory.coef) - at(memory.old_coef), slope = at(memory.old_gradient);
    const T crowd = select(squares > T(0), squares / (6.0 * peak * peak), T(0));
    const T turn = 12.0 * squares / (1.0 + crowd * crowd) * move;
    loss[0] += move * (2.0 * slope + turn);
    const T of_means = eras.centred ? memory.pull * gap_of_means(at, eras) : T(0);
    at.set(gradient, at(gradient) + (slope + turn) + of_means);
  });
}

}  // namespace

const sgd::StreamKernels stream_kernels{start, aim_at_jumps, average, mean_residual, recall};

}  // namespace gramian::GRAMIAN_TARGET
