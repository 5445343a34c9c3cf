// What an automatic update does with each column: see stream.cpp.
#pragma once

#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {

// A column's answer is an average of its iterates. This plans a chunk's part in it.
struct Averaging {
  ScalesIn before, now;  // Without and with the chunk.
  bool centred;
  const double* coef;      // The average so far.
  double* kept;            // The weight that it keeps.
  double *ridge, *anchor;  // What the steps are pulled towards. Null if there is no ridge.
  int power;               // As in a Schedule.
  double whole_ridge;      // For a column that the chunk alone holds.
  double fixed_share;      // Of the ridge, the part that does not grow with the rows.
};

// Passes for over_columns.
struct StreamKernels {
  // Sums the chunk's shares of the columns' squares.
  Totals<1> (*plan)(Averaging plan, int begin, int end);
  // Turns a pass's sum of iterates into the new average.
  void (*average)(const double* coef, const double* kept, double mass, double* sum, int begin,
                  int end);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::StreamKernels, stream_kernels)
}
