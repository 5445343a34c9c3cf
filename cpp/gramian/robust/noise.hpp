// The noise's standard deviation as the standard errors need it: R times it is a root of the
// parameters' covariance, where R R' is the inverse of the design's Gram matrix.
#pragma once

#include "gramian/robust/sizes.hpp"

namespace gramian::robust {

// Huber's (1981), for a smooth loss. `weighted` says that the Gram matrix is under its weights.
double smooth_deviation(const Sizes& sizes, Loss loss, int rank, bool weighted);

// How the rows of a least-squares fit were selected.
struct Selection {
  double radius;  // The threshold, in scales.
  int targets;
  double crowding;  // Parameters for each row.
  // The share of the rows that the fit which selected them had trimmed; 0 if they select
  // themselves.
  double trimmed;
};

// The factor by which least squares on selected rows understates its own errors.
double selection_factor(Selection selection);

}  // namespace gramian::robust
