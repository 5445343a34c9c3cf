#include "gramian/sgd/kernels.hpp"

#include "gramian/sgd/column_lanes.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

sgd::Totals<1> dot(const double* a, const double* b, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += at(a) * at(b);
  });
}

void add_multiple(const double* from, double factor, double* to, int begin, int end) {
  in_lanes(begin, end,
           [&](auto at) GRAMIAN_LAMBDA_INLINE { at.set(to, at(to) + factor * at(from)); });
}

void scale(double* values, double factor, int begin, int end) {
  in_lanes(begin, end, [&](auto at) GRAMIAN_LAMBDA_INLINE { at.set(values, factor * at(values)); });
}

sgd::Totals<1> steepness(const double* values, const double* metric, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += at(values) * at(metric) * at(values);
  });
}

sgd::Totals<1> distance(const double* values, const double* metric, int begin, int end) {
  return sum_in_lanes<1>(begin, end, [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    sum[0] += xsimd::select(at(metric) > T(0), at(values) / at(metric) * at(values), T(0));
  });
}

// visit(first, width) for groups of up to four variables, whose sums hide each other's latency.
template <class Visit>
GRAMIAN_INLINE void in_groups(int count, Visit visit) {
  int first = 0;
  for (; first + 4 <= count; first += 4) visit(first, std::integral_constant<int, 4>{});
  with_constant<3>(count - first, [&](auto width) GRAMIAN_LAMBDA_INLINE { visit(first, width); });
}

template <int Width>
GRAMIAN_INLINE void survey_group(const Tile& tile, int first, sgd::DeviationSums* out) {
  Batch sums[Width], squares[Width], peaks[Width], entries[Width];
  unrolled<Width>(
      [&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = squares[k] = peaks[k] = entries[k] = 0.0; });
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch root = load(tile.column(0) + i);
    unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
      const Batch value = load(tile.column(1 + first + k) + i);
      sums[k] = xsimd::fma(root, value, sums[k]);
      squares[k] = xsimd::fma(value, value, squares[k]);
      peaks[k] = xsimd::max(peaks[k], xsimd::abs(value));
      entries[k] += Batch(value != Batch(0.0));
    });
  }
  unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
    sgd::DeviationSums& total = out[first + k];
    total.sum += xsimd::reduce_add(sums[k]);
    total.squares += xsimd::reduce_add(squares[k]);
    total.entries += xsimd::reduce_add(entries[k]);
    if (xsimd::any(peaks[k] > Batch(total.peak))) total.peak = xsimd::reduce_max(peaks[k]);
  });
}

void survey(const Tile& shared, sgd::DeviationSums* out) {
  const Tile tile = shared;
  in_groups(tile.columns - 1, [&](int first, auto width) GRAMIAN_LAMBDA_INLINE {
    survey_group<decltype(width)::value>(tile, first, out);
  });
}

template <int Width>
GRAMIAN_INLINE void correlate_group(const Tile& tile, int first, const double* residuals,
                                    double* gradient) {
  Batch sums[Width];
  unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = 0.0; });
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch residual = load(residuals + i);
    unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
      sums[k] = xsimd::fma(residual, load(tile.column(1 + first + k) + i), sums[k]);
    });
  }
  unrolled<Width>([&](int k)
                      GRAMIAN_LAMBDA_INLINE { gradient[first + k] += xsimd::reduce_add(sums[k]); });
}

double correlate(const Tile& shared, const double* residuals, double* gradient) {
  const Tile tile = shared;
  in_groups(tile.columns - 2, [&](int first, auto width) GRAMIAN_LAMBDA_INLINE {
    correlate_group<decltype(width)::value>(tile, first, residuals, gradient);
  });
  Batch squares(0.0);
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    squares = xsimd::fma(load(residuals + i), load(residuals + i), squares);
  }
  return xsimd::reduce_add(squares);
}

// Polyak's step, loss / |gradient|^2, is the one that comes nearest to the coefficients that fit
// the batch exactly, if there are any. No shorter step moves away from them, whatever the rows.
void step(const sgd::Move& shared, double* __restrict gradient, double* __restrict position,
          double* __restrict sum) {
  const sgd::Move move = shared;
  Batch lengths(0.0);
  int whole = 0;
  for (; whole + kLanes <= move.terms; whole += kLanes) {
    const Batch slope = load(gradient + whole);
    lengths = xsimd::fma(slope * move.rate * load(move.metric + whole), slope, lengths);
  }
  double length = xsimd::reduce_add(lengths);
  for (int j = whole; j < move.terms; ++j) {
    length += gradient[j] * move.rate * move.metric[j] * gradient[j];
  }
  const double rate = length > move.loss ? move.rate * (move.loss / length) : move.rate;
  const double time = rate * move.weight;
  const auto take = [&](auto drift, auto shrink) GRAMIAN_LAMBDA_INLINE {
    for (int j = 0; j < move.terms; ++j) {
      position[j] = shrink(position[j] - move.metric[j] * drift(rate * gradient[j], j), j);
      sum[j] += move.share * position[j];
      gradient[j] = 0;
    }
  };
  const auto none = [](double value, int) { return value; };
  const auto drift = [&](double pull, int j) { return pull + time * move.drift[j]; };
  const auto shrink = [&](double value, int j) {
    return value / (1 + time * move.ridge * move.metric[j]);
  };
  if (move.ridge > 0) return move.drift ? take(drift, shrink) : take(none, shrink);
  move.drift ? take(drift, none) : take(none, none);
}

void rank(const std::uint64_t* bits, const int* before, std::int64_t count, int* indices) {
  for (std::int64_t k = 0; k < count; ++k) {
    const int word = indices[k] >> 6;
    const std::uint64_t below = (std::uint64_t{1} << (indices[k] & 63)) - 1;
    indices[k] = before[word] + __builtin_popcountll(bits[word] & below);
  }
}

}  // namespace

const sgd::Kernels sgd_kernels{dot,    add_multiple, scale, steepness, distance,
                               survey, correlate,    step,  rank};

}  // namespace gramian::GRAMIAN_TARGET
