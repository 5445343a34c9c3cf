// Decides whether the fast kernel's sums can be kept.
#pragma once

#include <optional>
#include <span>

#include "gramian/moments/moments.hpp"

namespace gramian {

// A variable of which the independent terms leave too little for plain sums to measure.
struct Explained {
  int variable;
  std::vector<double> slopes;  // On each term, roughly; 0 on those that are explained themselves.
};

// The fast kernel's error in cross(i, j) is a few 1e-16 of sqrt(error_scale[i] error_scale[j]).
// Sums suffice if that is small against the moments in every direction: to 1e-12 among the terms,
// and to 1e-9 of each target's residual sum of squares. Merging only adds positive semidefinite
// matrices, so moments that pass stay good enough whatever is merged with them later.
//
// Returns the variables without which the sums suffice: targets that are nearly fitted, and terms
// that seem to be exact combinations of others. Nothing if there is no such set of at most `most`.
std::optional<std::vector<Explained>> judge_sums(const Moments& moments,
                                                 std::span<const double> error_scale, int most,
                                                 int threads);

}  // namespace gramian
