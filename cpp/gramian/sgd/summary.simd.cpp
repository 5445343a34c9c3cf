#include "gramian/sgd/summary.hpp"

#include "gramian/sgd/column_rules.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::SummaryIn;
using sgd::SummaryOut;
using sgd::Totals;
using xsimd::max;
using xsimd::select;

Totals<2> conclude(const sgd::Sums* sums, SummaryOut summary, int begin, int end) {
  const double weight = summary.weight, per_weight = 1 / weight;
  const double least = 1e-290 * max(weight, 1.0), most = 1e295 * xsimd::min(weight, 1.0);
  constexpr int kGroup = 128;
  Totals<2> totals{};
  for (int first = begin; first < end; first += kGroup) {
    const int count = end - first < kGroup ? end - first : kGroup;
    double linear[kGroup], quadratic[kGroup];
    double* __restrict const peaks = summary.peak + first;
    for (int k = 0; k < count; ++k) {
      linear[k] = sums[first + k].sum;
      quadratic[k] = sums[first + k].squares;
      peaks[k] = sums[first + k].peak;
    }
    const WideOut means = summary.mean + first;
    const Totals<2> part =
        sum_in_lanes<2>(0, count, [&]<class T>(At<T> at, T* counts) GRAMIAN_LAMBDA_INLINE {
          const T raw = at(quadratic), offset = at(linear) * per_weight;
          const Pair<T> mean = at(means) + Pair<T>{offset, T(0)};
          const T squares = max(raw - offset * at(linear), T(0));
          const auto sound = (at(peaks) == T(0) || raw >= T(least)) &&
                             raw + squares + weight * mean.hi * mean.hi < T(most);
          at.set(means, mean);
          at.set(summary.squares + first, select(sound, squares, T(kNaN)));
          counts[0] += select(sound, T(0), T(1));
          counts[1] += select(squares < 1e-12 * raw, T(1), T(0));
        });
    totals.of[0] += part.of[0];
    totals.of[1] += part.of[1];
  }
  return totals;
}

// Chan, Golub and LeVeque (1979).
Totals<1> follow(SummaryIn before, SummaryOut chunk, double chunk_rows, int begin, int end) {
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
    at.set(chunk.rounding, max(at(before.rounding), at(chunk.rounding)));
    faults[0] += select(vanishes, T(1), T(0));
  });
}

template <class T>
GRAMIAN_INLINE T rareness_at(At<T> at, const SummaryIn& seen, sgd::Rarity rarity) {
  return rareness(at(seen.mean.hi), at(seen.squares), at(seen.peak), seen.weight, rarity);
}

Totals<1> standardise(SummaryIn seen, bool centred, double ridge, sgd::Rarity rarity, double floor,
                      double* metric, int begin, int end) {
  const double per_weight = 1 / seen.weight, least = rarity.enough > 1 ? floor * per_weight : 0;
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* length) GRAMIAN_LAMBDA_INLINE {
    const T variance = at.information(seen, centred) * per_weight;
    const T noise = centred ? at(seen.rounding) * at(seen.mean.hi) : T(0);
    const T scale =
        metric_of(variance, noise, ridge, least > 0 ? least * rareness_at(at, seen, rarity) : T(0));
    at.set(metric, scale);
    length[0] += variance * scale;
  });
}

void limit(const double* peak, double rate, double* metric, int begin, int end) {
  in_lanes(begin, end, [&]<class T>(At<T> at) GRAMIAN_LAMBDA_INLINE {
    at.set(metric, limited(at(metric), at(peak), rate));
  });
}

int first_rare(SummaryIn seen, sgd::Rarity rarity, int begin, int end) {
  const auto none = [&](int j) GRAMIAN_LAMBDA_INLINE {
    return xsimd::all(rareness_at(At<Batch>{j}, seen, rarity) == Batch(0.0));
  };
  while (begin + kLanes <= end && none(begin)) begin += kLanes;
  while (begin < end && rareness_at(At<double>{begin}, seen, rarity) == 0) ++begin;
  return begin;
}

}  // namespace

const sgd::SummaryKernels summary_kernels{conclude, follow, standardise, limit, first_rare};

}  // namespace gramian::GRAMIAN_TARGET
