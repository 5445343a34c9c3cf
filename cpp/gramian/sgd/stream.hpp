// One pass of SGD that picks its own steps, over a chunk whose predecessors are gone.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

// Fills in `out.model`, whose summary covers the new rows too. `weight` is theirs.
void update_automatic(Problem& problem, const Model& before, double weight, Outcome& out);

// The summaries without and with the chunk.
struct Eras {
  SummaryIn before, now;
  bool centred;
};

// Where a pass starts, and what it is pulled towards.
struct Start {
  const double *old_coef, *old_iterate;
  double *coef, *iterate;
  double *ridge, *anchor;  // Null if there is no ridge.
  double of_y;             // The sum of its squares.
  double whole_ridge;      // For a column that the chunk alone holds.
  double fixed_share;      // Of the ridge, the part that does not grow with the rows.
};

// The earlier rows' verdict on `coef`, given the gradient that they had at `old_coef`.
struct Memory {
  const double *old_coef, *old_gradient, *coef;
  double pull;  // The sum of their residuals.
};

// Passes for over_columns.
struct StreamKernels {
  void (*start)(Eras eras, Start start, int begin, int end);
  // Moves `coef` towards the pass's average, sum / mass.
  void (*average)(Eras eras, const double* sum, double mass, double* coef, int begin, int end);
  // Sums coef * (the earlier mean - the mean now).
  Totals<1> (*mean_residual)(Eras eras, const double* coef, int begin, int end);
  // Adds the earlier rows' part to `gradient`, and sums the change in their loss.
  Totals<1> (*recall)(Eras eras, Memory memory, double* gradient, int begin, int end);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::StreamKernels, stream_kernels)
}
