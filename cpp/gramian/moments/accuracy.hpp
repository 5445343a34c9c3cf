// Decides whether the fast kernel's sums can be kept.
#pragma once

#include <span>

#include "gramian/moments/moments.hpp"

namespace gramian {

// The fast kernel's error in cross(i, j) is a few 1e-16 of sqrt(error_scale[i] error_scale[j]).
// True if that is small against the moments in every direction: by 1e-12 among the terms, and by
// 1e-9 against each target's residual sum of squares. Merging only adds positive semidefinite
// matrices, so moments that pass stay good enough whatever is merged with them later.
bool fast_sums_suffice(const Moments& moments, std::span<const double> error_scale, int threads);

}  // namespace gramian
