// Columns that are combinations of the variables of some moments, and regressions among them.
// All of it is in double-double, and none of it reads a row.
#pragma once

#include "gramian/inference/recast.hpp"
#include "gramian/solve/system.hpp"

namespace gramian {

// mean + the sum of weights[j] * (variable j - its mean)
struct Combination {
  Wide mean;
  WideArray weights;
  double noise = 0;  // As in Moments. A residual or a fitted value keeps that of its column.

  void subtract(Wide factor, const Combination& other);
};

using Combinations = std::vector<Combination>;

Combinations operator+(Combinations first, const Combinations& second);

struct Regressed {
  int rank = 0;  // The intercept counts.
  std::vector<Regression> fits;
  Combinations residuals;
};

class ColumnAlgebra {
 public:
  ColumnAlgebra(const Moments& moments, bool intercept, int threads);

  Combinations variables(int first, int count) const;
  Moments moments_of(const Combinations& terms, const Combinations& targets) const;
  Regressed regress(const Combinations& terms, const Combinations& targets) const;
  // What these coefficients leave of a target, and the intercept if there is one.
  Combination residual(Combination target, const Combinations& terms,
                       const WideArray& coefficients) const;
  // A row for each column: its fitted values, in the coordinates of the terms' whitener.
  Matrix whitened(const Combinations& terms, const Combinations& columns) const;
  Recast recast(const Combinations& terms, const Combinations& residuals) const;

 private:
  // The ratio of the sums of squares of a column's parts to its own.
  double cancellation(const Combination& column, Wide squares) const;

  WideArray means_;
  std::vector<double> noise_;
  Moments centred_;  // With every variable as a term, and means of zero.
  bool intercept_;
  int threads_;
};

}  // namespace gramian
