#include "gramian/sgd/filter.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using xsimd::max;
using xsimd::min;
using xsimd::select;

// A coefficient is its rows' pull over its precision, so it shrinks as its prior tightens. That
// happens as a ridge for each row adds up, and when a column that had barely varied widens. The
// user's own coefficients do not rest on how their columns varied.
void open(sgd::Prior prior, const double* evidence, double* coef, double* precision,
          double* variance, int begin, int end) {
  const double per_noise = 1 / prior.noise;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T root = at(evidence) * prior.spread;
    const T old_squares = at.information(prior.before, prior.centred);
    const T learnt = min(root * root, old_squares * (prior.caution * per_noise));
    const T squares = at.information(prior.now, prior.centred);
    const T per_entry = 1.0 / max(at(prior.now.entries), T(1));
    const T size = max(squares, at.floor(prior.now, prior.floor)) * per_entry;
    const T old_size = prior.is_given ? size : old_squares / max(at(prior.before.entries), T(1));
    const T new_share = T(1) - at(prior.before.entries) * per_entry;
    const T now = prior.parts * size + prior.ridge * per_noise;
    const T then = prior.parts * min(size, 4.0 * old_size) +
                   (prior.ridge - prior.row_ridge * new_share) * per_noise;
    const auto takes_part = at(prior.metric) > T(0);
    const T unsure = select(takes_part, 1.0 / (learnt + now), T(0));
    const auto is_known = takes_part && at(prior.before.entries) > T(0);
    at.set(coef, select(is_known, at(coef) * ((learnt + then) * unsure), at(coef)));
    at.set(precision, now);
    at.set(variance, unsure);
  });
}

void close(const double* precision, const double* variance, double spread, double* evidence,
           int begin, int end) {
  const double per_spread = 1 / spread;
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    const T learnt = select(at(variance) > T(0), 1.0 / at(variance) - at(precision), T(0));
    at.set(evidence, xsimd::sqrt(max(learnt, T(0))) * per_spread);
  });
}

void take_rows(sgd::DenseRun run, sgd::DenseBeliefs beliefs, sgd::NoiseGauge& shared) {
  sgd::NoiseGauge gauge = shared;
  const auto [centre, coef, variance] = beliefs;
  for (int i = 0; i < run.rows; ++i) {
    if (run.weights[i] == 0) continue;
    const double* const row = run.values + i * run.stride;
    const auto entry = [&, means = centre.columns.hi](int j)
                           GRAMIAN_LAMBDA_INLINE { return load(row + j) - load(means + j); };
    Batch fitted(0.0), doubt(0.0);
    for (int j = 0; j < run.width; j += kLanes) {
      const Batch x = entry(j);
      fitted = xsimd::fma(x, load(coef + j), fitted);
      doubt = xsimd::fma(x * load(variance + j), x, doubt);
    }
    const double miss = (run.y[i] - centre.y.hi) - centre.y.lo - xsimd::reduce_add(fitted);
    const sgd::Correction correction = gauge.take(miss, xsimd::reduce_add(doubt), run.weights[i]);
    for (int j = 0; j < run.width; j += kLanes) {
      const Batch x = entry(j), unsure = load(variance + j), reach = unsure * x;
      store(coef + j, xsimd::fma(Batch(correction.pull), reach, load(coef + j)));
      store(variance + j, correction.variance_after(unsure, reach, x));
    }
  }
  shared = gauge;
}

}  // namespace

const sgd::FilterKernels filter_kernels{open, close, take_rows};

}  // namespace gramian::GRAMIAN_TARGET
