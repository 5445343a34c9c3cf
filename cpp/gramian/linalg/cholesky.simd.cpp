#include "gramian/linalg/cholesky.hpp"
#include "gramian/base/lane_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

constexpr int kLine = Cholesky::kPanel, kAtOnce = Cholesky::kLinesAtOnce;
// A strip of each of kAtOnce lines takes half of the registers.
constexpr int kBatches = kRegisters / 2 / kAtOnce, kStrip = kBatches * kLanes;

// The same strip of `Count` lines.
template <int Count>
struct Strips {
  Batch values[Count * kBatches];

  GRAMIAN_INLINE explicit Strips(const double* from) {
    unrolled<Count * kBatches>([&](int s)
                                   GRAMIAN_LAMBDA_INLINE { values[s] = load(from + at(s)); });
  }
  GRAMIAN_INLINE void write(double* to, double scale = 1) const {
    unrolled<Count * kBatches>([&](int s)
                                   GRAMIAN_LAMBDA_INLINE { store(to + at(s), values[s] * scale); });
  }
  // Line i -= the sum over k < length of factors[k * step + i] times lines[k].
  GRAMIAN_INLINE void subtract(const double* factors, std::ptrdiff_t step, const double* lines,
                               std::ptrdiff_t length) {
    for (std::ptrdiff_t k = 0; k < length; ++k) {
      const Strips<1> line(lines + k * kLine);
      unrolled<Count * kBatches>([&](int s) GRAMIAN_LAMBDA_INLINE {
        const Batch factor(factors[k * step + s / kBatches]);
        values[s] = xsimd::fnma(factor, line.values[s % kBatches], values[s]);
      });
    }
  }
  GRAMIAN_INLINE static int at(int s) { return s / kBatches * kLine + s % kBatches * kLanes; }
};

template <int Count>
GRAMIAN_INLINE void subtract_from(double* out, const double* factors, int step, const double* lines,
                                  int length, double scale = 1) {
  for (int strip = 0; strip < kLine; strip += kStrip) {
    Strips<Count> sums(out + strip);
    sums.subtract(factors, step, lines + strip, length);
    sums.write(out + strip, scale);
  }
}

void subtract(double* block, int count, const double* factors, const double* lines, int length) {
  constexpr int kStep = 64;  // So many lines and their factors stay in the first-level cache.
  for (int first = 0; first < length; first += kStep) {
    for (int i = 0; i < count; i += kAtOnce) {
      subtract_from<kAtOnce>(block + i * kLine, factors + first * kLine + i, kLine,
                             lines + first * kLine,
                             length - first < kStep ? length - first : kStep);
    }
  }
}

void substitute(double* block, int count, const double* factors, double* reciprocals,
                double least_pivot) {
  for (int i = 0; i < count; ++i) {
    double* const line = block + i * kLine;
    const int first = i - i % kAtOnce;
    if (i == first && i > 0) subtract_from<kAtOnce>(line, factors + i, kLine, block, i);
    if (factors == block) {
      double pivot = line[i];
      for (int k = first; k < i; ++k) pivot -= block[k * kLine + i] * block[k * kLine + i];
      reciprocals[i] = pivot >= least_pivot ? 1 / __builtin_sqrt(pivot) : 0;
    }
    subtract_from<1>(line, factors + first * kLine + i, kLine, block + first * kLine, i - first,
                     reciprocals[i]);
  }
}

void subtract_combination(double* line, const double* v, const double* lines, int length) {
  subtract_from<1>(line, v, 1, lines, length);
}

void subtract_dots(double* v, const double* line, const double* lines, int length) {
  for (int first = 0; first < length; first += kLanes, lines += kLanes * kLine) {
    Batch sums[kLanes];
    unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
    for (int j = 0; j < kLine; j += kLanes) {
      unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE {
        sums[k] = xsimd::fma(load(line + j), load(lines + k * kLine + j), sums[k]);
      });
    }
    store(v + first, load(v + first) - add_lanes<0>(sums));
  }
}

}  // namespace

const CholeskyKernels cholesky_kernels{subtract, substitute, subtract_combination, subtract_dots};

}  // namespace gramian::GRAMIAN_TARGET
