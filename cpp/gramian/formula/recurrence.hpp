// Polynomials by a three-term recurrence, for the basis that is orthogonal on the data.
#pragma once

#include <array>
#include <span>

namespace gramian {

// P[0] = 1, and P[k+1] = (x - centre) P[k] - ratio P[k-1] with the numbers of step k.
struct Step {
  double centre, ratio;
};

// The sums of P² and of P² P[1] over the finite x, for the last polynomial. There must be a step.
std::array<double, 2> recurrence_sums(std::span<const double> x, std::span<const Step> steps,
                                      int threads);

// Writes P[k+1] / norms[k] for each step k, one polynomial after the other.
void recurrence_basis(std::span<const double> x, std::span<const Step> steps, const double* norms,
                      double* out);

}  // namespace gramian
