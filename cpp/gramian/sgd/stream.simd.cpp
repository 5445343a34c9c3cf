#include "gramian/sgd/stream.hpp"

#include "gramian/sgd/column_rules.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::Eras;
using sgd::Totals;

template <class T>
GRAMIAN_INLINE T share_before(At<T> at, const Eras& eras) {
  return clock_of(at.information(eras.before, eras.centred),
                  at.information(eras.now, eras.centred));
}

template <class T>
GRAMIAN_INLINE T gap_of_means(At<T> at, const Eras& eras) {
  const Pair<T> then = at(eras.before.mean), now = at(eras.now.mean);
  return (then.hi - now.hi) + (then.lo - now.lo);
}

void start(Eras eras, sgd::Start start, int begin, int end) {
  const double growth = eras.before.weight > 0 ? eras.now.weight / eras.before.weight : kNaN;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T s = share_before(at, eras), squares = at.information(eras.now, eras.centred);
    const T coef = reined(at(start.old_coef), squares, s * growth, start.of_y);
    at.set(start.coef, coef);
    at.set(start.iterate, reined(at(start.old_iterate), squares, s * growth, start.of_y));
    if (!start.ridge) return;
    at.set(start.ridge, start.whole_ridge * (1.0 - s));
    at.set(start.anchor, anchor_of(coef, s, start.fixed_share));
  });
}

void average(Eras eras, const double* sum, double mass, double* coef, int begin, int end) {
  const double per_mass = 1 / mass;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    at.set(coef, averaged(at(coef), at(sum) * per_mass, share_before(at, eras)));
  });
}

Totals<1> mean_residual(Eras eras, const double* coef, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += gap_of_means(at, eras) * at(coef);
  });
}

Totals<1> recall(Eras eras, sgd::Memory memory, double* gradient, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* loss) GRAMIAN_LAMBDA_INLINE {
    const T squares = at.information(eras.before, eras.centred), peak = at(eras.before.peak);
    const T move = at(memory.coef) - at(memory.old_coef), slope = at(memory.old_gradient);
    const T turn = curvature_of(squares, peak) * move;
    loss[0] += move * (2.0 * slope + turn);
    const T of_means = eras.centred ? memory.pull * gap_of_means(at, eras) : T(0);
    at.set(gradient, at(gradient) + (slope + turn) + of_means);
  });
}

}  // namespace

const sgd::StreamKernels stream_kernels{start, average, mean_residual, recall};

}  // namespace gramian::GRAMIAN_TARGET
