// What an automatic update does with each column: see stream.cpp.
#pragma once

#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {

// The scales without and with the chunk.
struct Eras {
  ScalesIn before, now;
  bool centred;
  Floor floor;
  double ridge;  // For the sum of squares.
};

// Where a pass starts, and what it is pulled towards.
struct WalkStart {
  const double *old_coef, *old_iterate;
  double *coef, *iterate;
  double* kept;            // The weight that `coef` keeps in the new average.
  double *ridge, *anchor;  // Null if there is no ridge.
  int power;               // As in a Schedule.
  double y_squares;
  double whole_ridge;  // For a column that the chunk alone holds.
  double fixed_share;  // Of the ridge, the part that does not grow with the rows.
};

// The earlier rows' verdict on `coef`, given the gradient that they had at `old_coef`.
struct Memory {
  const double *old_coef, *old_gradient, *coef;
  double pull;  // The sum of their residuals.
};

// Passes for over_columns.
struct StreamKernels {
  // Over the columns, it totals: those that have jumped in scale, those with a new spike, the
  // chunk's shares of their squares, and their largest squares over their mean ones.
  Totals<4> (*start)(Eras eras, WalkStart start, int begin, int end);
  // Turns a gradient into the Newton step of each column that has jumped, and 0 for the others.
  void (*aim_at_jumps)(Eras eras, double* gradient, int begin, int end);
  // Turns a pass's sum of iterates into the new average.
  void (*average)(const double* coef, const double* kept, double mass, double* sum, int begin,
                  int end);
  // Sums coef * (the earlier mean - the mean now).
  Totals<1> (*mean_residual)(Eras eras, const double* coef, int begin, int end);
  // Adds the earlier rows' part to `gradient`, and sums the change in their loss.
  Totals<1> (*recall)(Eras eras, Memory memory, double* gradient, int begin, int end);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::StreamKernels, stream_kernels)
}
