#include "gramian/sgd/stream.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using xsimd::select;

// A column's time passes with its squares, since rows in which it stood still say nothing of its
// coefficient. It also passes with its entries, or one large entry would stop the clock.
//
// With s the earlier rows' share of the squares, the chunk takes the part 1 - s of the ridge R. The
// earlier iterates were shrunk by R / s, which is too much. If the chunk's steps are pulled towards
// kept (1 - s) / (s (1 - kept)) of the old average and not towards zero, then the new average
// solves the normal equations with R, whatever the curvature. A ridge for each row needs no such
// help.
sgd::Totals<1> plan(sgd::Averaging of, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* leverage) GRAMIAN_LAMBDA_INLINE {
    const T now = at.information(of.now, of.centred);
    const T s = select(now > T(0), at.information(of.before, of.centred) / now, T(0));
    const T of_entries = at(of.before.entries) / xsimd::max(at(of.now.entries), T(1));
    const T kept = sgd::raised(xsimd::min(s, of_entries), of.power);
    at.set(of.kept, kept);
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

const sgd::StreamKernels stream_kernels{plan, average};

}  // namespace gramian::GRAMIAN_TARGET
