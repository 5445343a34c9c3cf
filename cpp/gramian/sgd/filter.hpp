// How an update learns from a row: a Kalman filter that keeps only the variances of the
// coefficients (assumed-density filtering; Opper, 1998). A row's miss is shared among its columns
// by how unsure each is, and the noise keeps the rest. So steps are long while the misses come from
// the coefficients, and fall as 1 / n once they are noise. No step overshoots.
//
// Within a pass, a variance is relative to that of y. A coefficient's is then the inverse of a sum
// of its column's weighted squares.
#pragma once

#include "gramian/sgd/feed.hpp"
#include "gramian/sgd/model.hpp"

namespace gramian::sgd {

class Objective;

// What a row does to each column in it. A column's reach is its variance times its entry.
struct Correction {
  // The share of a fall in variance that counts. Correlated columns learn less than each would
  // alone, and a filter that is too sure stops learning.
  static constexpr double kTrust = 0.65;

  // A column that accounts for all of the miss's variance is known from then on, as if it were
  // alone.
  template <class T>
  GRAMIAN_INLINE T variance_after(T variance, T reach, T entry) const {
    const T share = (gain * reach) * entry, left = T(1) - share;
    using std::max;
    return variance * (max(left, T(of_noise)) * (T(1) + (1 - kTrust) * share));
  }

  double pull;      // A coefficient moves by this times its reach.
  double gain;      // The row's weight, over its miss's variance.
  double of_noise;  // The noise's share of that variance.
};

// Follows the noise: it is what the coefficients' variances leave of the squared misses.
struct NoiseGauge {
  static constexpr double kLeast = 1e-30;

  // `doubt` is the variance of the row's fitted value.
  GRAMIAN_INLINE Correction take(double miss, double doubt, double weight) {
    const double expected = noise.variance + weight * doubt, per_expected = 1 / expected;
    const double gain = weight * per_expected;
    const Correction correction{gain * miss, gain, noise.variance * per_expected};
    // A few hundred rows count. Neither an outlier nor a row of unusual doubt counts for much.
    const double rate = 1 / smaller(++rows + 20, 300);
    const double surprise = smaller(gain * miss * (miss * per_variance), 100) - 1;
    const double usual = smaller(expected, noise.typical);
    const double moved = noise.variance + rate * usual * (usual * per_expected) * surprise;
    noise.variance = larger(larger(moved, noise.variance / 2), 1e-3 * noise.typical + kLeast);
    noise.typical += rate * (smaller(expected, 3 * noise.typical) - noise.typical);
    return correction;
  }

  Noise noise;
  double per_variance;  // 1 / y's
  double rows;

 private:
  // A SIMD file may call no function of the library that is not inlined.
  GRAMIAN_INLINE static double smaller(double a, double b) { return a < b ? a : b; }
  GRAMIAN_INLINE static double larger(double a, double b) { return a > b ? a : b; }
};

// Before any row, each column's typical entry is expected to explain an equal part of y.
struct Prior {
  ScalesIn before, now;  // Without and with the chunk.
  bool centred, is_given;
  const double* metric;  // 0 for a column that takes no part.
  Floor floor;
  double caution;           // As in `filter`.
  double parts;             // y's variance, over that of one entry's effect.
  double ridge, row_ridge;  // In all, and the part that grows with the rows.
  double noise, spread;     // The relative variance of the noise, and y's standard deviation.
};

// Dense arrays are padded with zeros to the rows' width.
struct DenseBeliefs {
  Centre centre;
  double *coef, *variance;
};

struct FilterKernels {
  // Passes for over_columns, from each column's evidence to its variance and back. `precision` is
  // the prior's.
  void (*open)(Prior prior, const double* evidence, double* coef, double* precision,
               double* variance, int begin, int end);
  void (*close)(const double* precision, const double* variance, double spread, double* evidence,
                int begin, int end);
  void (*take_rows)(DenseRun run, DenseBeliefs beliefs, NoiseGauge& gauge);
};

// Takes each of the objective's rows once. `model` has the scales of all the rows, the coefficients
// and noise to go on from, and gets their evidence. `row_entries` is the mean in a row. A
// coefficient may be held `caution` times as firmly as by its column alone.
void filter(const Objective& objective, const Model& before, double row_entries, double caution,
            Model& model);

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::FilterKernels, filter_kernels)
}
