// The coordinates in which fits are compared: about the medians, which no outlier can move.
#pragma once

#include "gramian/solve/solution.hpp"

namespace gramian::robust {

// A fit, as a row for each target: the coefficients of column 0 and of the terms of a tile that is
// shifted by the coordinates' centre.
using Hyperplane = Matrix;

class Coordinates {
 public:
  // `sample` is an excerpt with no basis. `degree` is 0 unless the fit is a polynomial.
  Coordinates(Data sample, bool intercept, int degree, int threads);

  bool intercept;
  std::optional<PowerBasis> basis;
  int terms, targets;
  WideArray centre;
  // For each column of a tile, the median of its distances from the centre that are not 0.
  std::vector<double> unit;
  double root;      // The median root of a weight.
  double rounding;  // What rounding may do to a residual, relative to the row's shifted target.

  Hyperplane plane_of(const Solution& solution) const;
  Matrix params_of(const Hyperplane& plane) const;  // As Solution::params.
  // The variables of the row x = 0, y = 0, as a tile would hold them.
  std::vector<double> origin() const;
  // What a change of slopes turns about: the centre, or without an intercept the origin.
  std::vector<double> pivot() const {
    return intercept ? std::vector<double>(1 + terms) : origin();
  }

  // The size of the fitted values where no column is at its centre, if nothing cancels.
  double extent(const Hyperplane& plane) const { return effects(plane, unit); }
  // The move of the fitted values that the arithmetic alone may cause.
  double jitter(const Hyperplane& plane) const;
  // The size of residual that rounding, of the input or in the arithmetic, may leave in a typical
  // row that lies on the plane. A fit whose scale is no larger is exact.
  double floor(const Hyperplane& plane) const;

 private:
  double noise(const Hyperplane& plane) const;
  // The sum of each coefficient's size times its column's entry; a target's coefficient is 1.
  double effects(const Hyperplane& plane, const std::vector<double>& by_column) const;

  std::vector<double> deviation_;    // As `unit`, but zeros count, short of making a target's 0.
  std::vector<double> input_error_;  // Of a typical value of each column.
};

}  // namespace gramian::robust
