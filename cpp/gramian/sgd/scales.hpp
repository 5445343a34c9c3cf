// What standardising needs to know of each variable: the columns of X, then y.
#pragma once

#include "gramian/linalg/tile.hpp"
#include "gramian/sgd/columns.hpp"

namespace gramian::sgd {

// Of one variable's deviations d from a shift, over rows of weight w.
// None straddles two cache lines.
struct alignas(32) DeviationSums {
  double sum;      // of w d
  double squares;  // of w d^2
  double peak;     // The largest sqrt(w) |d|.
  double entries;  // The rows with a stored entry, or in dense data with a d other than 0.
};

struct Survey {
  explicit Survey(int variables) : sums(variables, DeviationSums{}) {}

  void operator+=(const Survey& other);

  Tally tally;
  Array<DeviationSums> sums;
};

// To within the rounding of its type.
inline bool is_constant(double variance, double mean, double rounding) {
  return variance <= square(rounding * mean);
}

// Scales as kernels take them.
template <class Word>
struct ScalesView {
  WideCursor<Word> mean;
  Word *squares, *peak, *entries, *rounding;
  double weight;
};
using ScalesIn = ScalesView<const double>;
using ScalesOut = ScalesView<double>;

struct Scales {
  // Of no rows.
  explicit Scales(int terms = 0);
  // Throws BadValue for a variable whose squares overflow or vanish.
  Scales(const Survey& survey, WideVector shifts, Vector rounding, int threads);

  int terms() const { return static_cast<int>(squares.size()) - 1; }
  // The sum of squares about the mean, or about zero.
  double information(int j, bool centred) const {
    return centred ? squares[j] : squares[j] + weight * mean.hi[j] * mean.hi[j];
  }
  bool is_constant(int j) const {
    return sgd::is_constant(squares[j] / weight, mean.hi[j], rounding[j]);
  }
  // Adds the rows that came before these.
  void follow(const Scales& before, int threads);

  ScalesIn in() const {
    return {mean.begin(), squares.data(), peak.data(), entries.data(), rounding.data(), weight};
  }
  ScalesOut out() {
    return {mean.begin(), squares.data(), peak.data(), entries.data(), rounding.data(), weight};
  }

  std::int64_t rows = 0, dropped = 0;
  double weight = 0;
  bool cancelled = false;  // Some squares were taken so far from the mean that they lack digits.
  WideVector mean;
  Vector squares;   // About the mean.
  Vector peak;      // About the largest root of one row's part in those.
  Vector entries;   // About how many rows are not zero.
  Vector rounding;  // The relative precision of the variable's type.
};

// A column is rare while it has fewer entries than this in so many rows.
inline double enough_entries(std::int64_t rows) {
  return std::min(static_cast<double>(rows) / 1.5, 6.0);
}

// A least sum of squares for rare columns: see pool.hpp.
struct Floor {
  double squares = 0;  // For a column of one entry. It falls to 0 for one that has enough.
  double enough = 0;
};

// Passes for over_columns. The first two count the variables of too large or small a magnitude, and
// set their squares to NaN.
struct ScalesKernels {
  // The means are the shifts at first. Also counts the variables whose squares cancel.
  Totals<2> (*conclude)(const DeviationSums* sums, ScalesOut scales, double rows, int begin,
                        int end);
  Totals<1> (*follow)(ScalesIn before, ScalesOut chunk, double chunk_rows, int begin, int end);
  // metric = 1 / (variance + ridge), with the floor under that sum, or 0 if there is no variance.
  // Sums the variances in the metric.
  Totals<1> (*standardise)(ScalesIn seen, bool centred, double ridge, Floor floor, double* metric,
                           int begin, int end);
  // metric = min(metric, 1 / (rate * peak^2))
  void (*limit)(const double* peak, double rate, double* metric, int begin, int end);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::ScalesKernels, scales_kernels)
}
