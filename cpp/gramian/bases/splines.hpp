// The bases of regression splines. Each function's values follow those of the one before, and are
// NaN where x is.
#pragma once

#include <cstdint>
#include <span>

#include "gramian/base/target.hpp"

namespace gramian {

// The weight (x - knot) * slope + level.
struct Ramp {
  double knot, slope, level;
};

// By the recurrence of Cox and de Boor, each spline is the sum of two of the degree below, one
// times a rising ramp and one times a falling one. Those of degree 0 are 1 between two edges.
struct SplineRecurrence {
  const double* edges;
  int intervals, degree;
  const Ramp* ramps;  // A pair for each spline, degree after degree.
};

struct SplineKernels {
  // `scratch` has kMaxLanes numbers for each interval.
  void (*b_splines)(const SplineRecurrence& recurrence, const double* x, int rows, double* scratch,
                    double* out, std::int64_t stride);
};
GRAMIAN_DISPATCH(SplineKernels, spline_kernels)

// Writes knots.size() - degree - 1 B-splines. `knots` has each bound degree + 1 times. Past the
// bounds, the outer pieces go on.
void b_splines(std::span<const double> x, std::span<const double> knots, int degree, double* out);

// Writes `count` cubic splines, given by their values and second derivatives: a row for each of the
// ascending knots. Past a knot whose second derivative is 0, they go on as lines.
void cubic_splines(std::span<const double> x, std::span<const double> knots, const double* values,
                   const double* bends, int count, double* out);

}  // namespace gramian
