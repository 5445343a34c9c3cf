#include "gramian/sgd/stream.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::Eras;
using sgd::Totals;
using xsimd::select;

// The share of a column's sum of squares that came before this chunk. It is the column's clock:
// for a steady stream that is the row count again, and rows in which a column stood still say
// nothing of its coefficient.
template <class T>
GRAMIAN_INLINE T share_before(At<T> at, const Eras& eras) {
  const T now = at.information(eras.now, eras.centred);
  return select(now > T(0), at.information(eras.before, eras.centred) / now, T(0));
}

template <class T>
GRAMIAN_INLINE T gap_of_means(At<T> at, const Eras& eras) {
  const Pair<T> then = at(eras.before.mean), now = at(eras.now.mean);
  return (then.hi - now.hi) + (then.lo - now.lo);
}

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens until the coefficient's effect outgrows y itself, only the effect is kept.
//
// The chunk takes the part 1 - s of the ridge R, for the clock s, and has weight 1 - s^3 in the
// average. The earlier iterates were shrunk by R / s, which is too much. If these steps are pulled
// towards s^2 / (1 + s + s^2) of the old average and not towards zero, then the new average solves
// the normal equations with R, whatever the curvature. A ridge for each row needs no such help,
// since it grows with the clock.
void start(Eras eras, sgd::Start start, int begin, int end) {
  const double growth = eras.before.weight > 0 ? eras.now.weight / eras.before.weight : kNaN;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T s = share_before(at, eras), squares = at.information(eras.now, eras.centred);
    const T narrowing = s * growth;
    const T rein = select(narrowing < T(0.25), xsimd::sqrt(narrowing), T(1));
    const auto reined = [&](T coef) GRAMIAN_LAMBDA_INLINE {
      return select(coef * squares * coef > T(start.of_y), coef * rein, coef);
    };
    const T coef = reined(at(start.old_coef));
    at.set(start.coef, coef);
    at.set(start.iterate, reined(at(start.old_iterate)));
    if (!start.ridge) return;
    at.set(start.ridge, start.whole_ridge * (1.0 - s));
    at.set(start.anchor, start.fixed_share * s * s / (1.0 + s + s * s) * coef);
  });
}

void average(Eras eras, const double* sum, double mass, double* coef, int begin, int end) {
  const double per_mass = 1 / mass;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T s = share_before(at, eras);
    at.set(coef, at(coef) + (1.0 - s * s * s) * (at(sum) * per_mass - at(coef)));
  });
}

Totals<1> mean_residual(Eras eras, const double* coef, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += gap_of_means(at, eras) * at(coef);
  });
}

// The curvature is a guess: the diagonal, with room for correlation. That overstates a move which
// correlated columns cancel, so it fades for a column that more than a few rows hold. There
// averaging keeps the answer safe.
Totals<1> recall(Eras eras, sgd::Memory memory, double* gradient, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* loss) GRAMIAN_LAMBDA_INLINE {
    const T squares = at.information(eras.before, eras.centred), peak = at(eras.before.peak);
    const T move = at(memory.coef) - at(memory.old_coef), slope = at(memory.old_gradient);
    const T crowd = select(squares > T(0), squares / (6.0 * peak * peak), T(0));
    const T turn = 6.0 * squares / (1.0 + crowd * crowd) * move;
    loss[0] += move * (2.0 * slope + turn);
    const T of_means = eras.centred ? memory.pull * gap_of_means(at, eras) : T(0);
    at.set(gradient, at(gradient) + (slope + turn) + of_means);
  });
}

}  // namespace

const sgd::StreamKernels stream_kernels{start, average, mean_residual, recall};

}  // namespace gramian::GRAMIAN_TARGET
