// Decides whether the fast kernel's sums can be kept.
#pragma once

#include <span>

#include "gramian/moments/moments.hpp"
#include "gramian/numeric/matrix.hpp"

namespace gramian {

// The fast kernel's error in cross(i, j) is a few 1e-16 of sqrt(error_scale[i] error_scale[j]).
// Sums suffice if that is small against the moments in every direction. Merging only adds positive
// semidefinite matrices, so moments that pass stay good enough whatever is merged with them later.
struct Accuracy {
  Accuracy(const Moments& moments, std::span<const double> error_scale, int threads);

  bool terms_suffice = false;    // To 1e-12 among the terms.
  bool targets_suffice = false;  // Then also to 1e-9 of each target's residual sum of squares.
  Matrix slopes;                 // If the terms suffice: each target's, roughly.
};

}  // namespace gramian
