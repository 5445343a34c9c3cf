// The reweighting loop: residuals, weights, least squares, and again.
//
// Under a hard loss a step is the concentration step of Rousseeuw and Van Driessen (2006), or the
// local optimisation of RANSAC (Chum, Matas and Kittler, 2003).
#pragma once

#include "gramian/robust/criterion.hpp"
#include "gramian/robust/weighted_rows.hpp"

namespace gramian::robust {

struct Stop {
  int steps;
  double tolerance = 0;  // For the root mean square move of the fitted values, in scales.
};

struct Estimate {
  Hyperplane plane;
  Assessment assessment;             // On `plane`.
  std::optional<Solution> solution;  // Under the weights that the rows were left with.
  int steps = 0;
  bool converged = false;
};

void move_part_way(Hyperplane& plane, const Hyperplane& goal, double part);

// `guide`, if not null, is a fit of the same rows under any weights, which makes wide steps
// cheaper.
Estimate reweight(WeightedRows& rows, const Criterion& criterion, Hyperplane start, Stop stop,
                  const Solution* guide = nullptr);

}  // namespace gramian::robust
