// Solves for many targets at once, in matrix products, where one at a time would wait on memory.
#pragma once

#include "gramian/linalg/cholesky.hpp"
#include "gramian/solve/factor.hpp"

namespace gramian {

// As Factor::solve_together. `cholesky` is that of `matrix` with these `scales`.
std::vector<Solved> solve_together(const Symmetric& matrix, int count,
                                   std::span<const double> scales, const Cholesky& cholesky,
                                   int threads);

}  // namespace gramian
