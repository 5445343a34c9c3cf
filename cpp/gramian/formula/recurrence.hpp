// Polynomials by a three-term recurrence, for the basis that is orthogonal on the data.
#pragma once

#include <cstdint>
#include <span>

#include "gramian/simd/target.hpp"

namespace gramian {

// P[0] = 1, and P[k+1] = (x - centre) P[k] - ratio P[k-1] with the numbers of step k.
struct Step {
  double centre, ratio;
  double scale = 1;  // What P[k+1] is multiplied by in a basis.
};

// Of P² and of P² P[1], for the last polynomial P.
struct PolynomialSums {
  double norm, moment;
};

struct RecurrenceKernels {
  PolynomialSums (*sums)(const double* x, int rows, const Step* steps, int degree);
  // Each polynomial's values start `stride` after those of the one before.
  void (*basis)(const double* x, int rows, const Step* steps, int degree, double* out,
                std::int64_t stride);
};
GRAMIAN_DISPATCH(RecurrenceKernels, recurrence_kernels)

// Over the finite x. There must be a step.
PolynomialSums recurrence_sums(std::span<const double> x, std::span<const Step> steps, int threads);

// Writes the polynomial of each step, one after the other.
void recurrence_basis(std::span<const double> x, std::span<const Step> steps, double* out);

}  // namespace gramian
