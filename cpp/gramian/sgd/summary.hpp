// What standardising needs to know of each variable: the columns of X, then y.
#pragma once

#include "gramian/numeric/tile.hpp"
#include "gramian/sgd/columns.hpp"

namespace gramian::sgd {

// Of one variable's deviations d from a shift, over rows of weight w.
// None straddles two cache lines.
struct alignas(32) Sums {
  double sum;      // of w d
  double squares;  // of w d^2
  double peak;     // The largest sqrt(w) |d|.
};

struct Survey {
  explicit Survey(int variables);

  void operator+=(const Survey& other);

  Tally tally;
  Array<Sums> sums;
};

// To within the rounding of its type.
inline bool is_constant(double variance, double mean, double rounding) {
  return variance <= square(rounding * mean);
}

// A summary as kernels take it.
template <class Word>
struct SummaryView {
  WideCursor<Word> mean;
  Word *squares, *peak, *rounding;
  double weight;
};
using SummaryIn = SummaryView<const double>;
using SummaryOut = SummaryView<double>;

struct Summary {
  // Of no rows.
  explicit Summary(int terms = 0);
  // Throws BadValue for a variable whose squares overflow or vanish.
  Summary(const Survey& survey, WideVector shifts, Vector rounding, int threads);

  int terms() const { return static_cast<int>(squares.size()) - 1; }
  // The sum of squares about the mean, or about zero.
  double information(int j, bool centred) const {
    return centred ? squares[j] : squares[j] + weight * mean.hi[j] * mean.hi[j];
  }
  bool is_constant(int j) const {
    return sgd::is_constant(squares[j] / weight, mean.hi[j], rounding[j]);
  }
  // Adds the rows that came before these.
  void follow(const Summary& before, int threads);

  SummaryIn in() const {
    return {mean.begin(), squares.data(), peak.data(), rounding.data(), weight};
  }
  SummaryOut out() { return {mean.begin(), squares.data(), peak.data(), rounding.data(), weight}; }

  std::int64_t rows = 0, dropped = 0;
  double weight = 0;
  bool cancelled = false;  // Some squares were taken so far from the mean that they lack digits.
  WideVector mean;
  Vector squares, peak, rounding;
};

// A column is rare while it has fewer than `enough` entries in these rows.
struct Rarity {
  // Entries are counted from the summary, which in a short run of dense rows finds too few.
  GRAMIAN_INLINE static Rarity of(double rows, bool sparse) {
    const double share = rows / (sparse ? 1.5 : 24);
    return {rows, share < 8 ? share : 8};
  }

  double rows, enough;
};

// Passes for over_columns. The first two count the variables of too large or small a magnitude, and
// set their squares to NaN.
struct SummaryKernels {
  // The means are the shifts at first. Also counts the variables whose squares cancel.
  Totals<2> (*conclude)(const Sums* sums, SummaryOut summary, int begin, int end);
  Totals<1> (*follow)(SummaryIn before, SummaryOut chunk, double chunk_rows, int begin, int end);
  // metric = 1 / (variance + ridge), or 0 if there is no variance; for a rare column it is at most
  // about weight / floor. Sums the variances in it.
  Totals<1> (*standardise)(SummaryIn seen, bool centred, double ridge, Rarity rarity, double floor,
                           double* metric, int begin, int end);
  // metric = min(metric, 1 / (rate * peak^2))
  void (*limit)(const double* peak, double rate, double* metric, int begin, int end);
  // Or `end` if none is.
  int (*first_rare)(SummaryIn seen, Rarity rarity, int begin, int end);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::SummaryKernels, summary_kernels)
}
