#include "gramian/sgd/kernels.hpp"

#include "gramian/input/element.hpp"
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

void survey(const Tile& shared, sgd::Sums* out) {
  const Tile tile = shared;
  in_groups(tile.columns - 1,
            [&]<int Width>(int first, std::integral_constant<int, Width>) GRAMIAN_LAMBDA_INLINE {
              Batch sums[Width], squares[Width], peaks[Width];
              unrolled<Width>([&](int k)
                                  GRAMIAN_LAMBDA_INLINE { sums[k] = squares[k] = peaks[k] = 0.0; });
              for (int i = 0; i < tile.padded_rows; i += kLanes) {
                const Batch root = load(tile.column(0) + i);
                unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
                  const Batch value = load(tile.column(1 + first + k) + i);
                  sums[k] = xsimd::fma(root, value, sums[k]);
                  squares[k] = xsimd::fma(value, value, squares[k]);
                  peaks[k] = xsimd::max(peaks[k], xsimd::abs(value));
                });
              }
              unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
                sgd::Sums& total = out[first + k];
                total.sum += xsimd::reduce_add(sums[k]);
                total.squares += xsimd::reduce_add(squares[k]);
                if (xsimd::any(peaks[k] > Batch(total.peak)))
                  total.peak = xsimd::reduce_max(peaks[k]);
              });
            });
}

double correlate(const Tile& shared, const double* residuals, double* gradient) {
  const Tile tile = shared;
  const int terms = tile.columns - 2;
  in_groups(terms,
            [&]<int Width>(int first, std::integral_constant<int, Width>) GRAMIAN_LAMBDA_INLINE {
              Batch sums[Width];
              unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = 0.0; });
              for (int i = 0; i < tile.padded_rows; i += kLanes) {
                const Batch residual = load(residuals + i);
                unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
                  sums[k] = xsimd::fma(residual, load(tile.column(1 + first + k) + i), sums[k]);
                });
              }
              unrolled<Width>([&](int k) GRAMIAN_LAMBDA_INLINE {
                gradient[first + k] += xsimd::reduce_add(sums[k]);
              });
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
    return move.anchor[j] + (value - move.anchor[j]) / (1 + time * move.ridge[j] * move.metric[j]);
  };
  if (move.ridge) return move.drift ? take(drift, shrink) : take(none, shrink);
  move.drift ? take(drift, none) : take(none, none);
}

template <class Index>
bool copy_typed(const std::byte* from, int count, Index columns, std::int32_t* __restrict out) {
  Index largest = 0;
  for (std::ptrdiff_t k = 0; k < count; ++k) {
    const Index index = read<Index>(from + k * sizeof(Index));
    largest = index > largest ? index : largest;
    out[k] = static_cast<std::int32_t>(index);
  }
  return count == 0 || largest < columns;
}

bool copy_indices(const std::byte* from, bool wide, int count, int columns, std::int32_t* out) {
  return wide ? copy_typed<std::uint64_t>(from, count, columns, out)
              : copy_typed<std::uint32_t>(from, count, columns, out);
}

int count_descents(const std::int32_t* indices, int count) {
  int descents = 0;
  for (int k = 1; k < count; ++k) descents += indices[k] <= indices[k - 1];
  return descents;
}

bool all_finite(const double* values, int count) {
  constexpr std::uint64_t kExponent = std::uint64_t{0x7ff} << 52, kOne = std::uint64_t{1} << 52;
  std::uint64_t carries = 0;  // Only the largest exponent carries into the sign's place.
  for (int k = 0; k < count; ++k) {
    carries |=
        (read<std::uint64_t>(reinterpret_cast<const std::byte*>(values + k)) & kExponent) + kOne;
  }
  return carries >> 63 == 0;
}

int count_bits(sgd::Bitmap* set, int words) {
  int count = 0;
  for (int word = 0; word < words; ++word) {
    set[word].before = count;
    count += __builtin_popcount(set[word].bits);
  }
  return count;
}

void rank(const sgd::Bitmap* set, int* some, int count, int* members) {
  for (int k = 0; k < count; ++k) {
    const unsigned member = some[k];
    const sgd::Bitmap word = set[member / 32];
    const int place = word.before + __builtin_popcount(word.bits & ((1u << member % 32) - 1));
    some[k] = place;
    members[place] = member;
  }
}

}  // namespace

const sgd::Kernels sgd_kernels{dot,        add_multiple, scale, steepness,    distance,
                               survey,     correlate,    step,  copy_indices, count_descents,
                               all_finite, count_bits,   rank};

}  // namespace gramian::GRAMIAN_TARGET
