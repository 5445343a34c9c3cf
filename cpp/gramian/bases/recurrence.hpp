// Polynomials by a three-term recurrence, for the basis that is orthogonal on the data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gramian/base/target.hpp"

namespace gramian {

// P[0] = 1, and P[k+1] = (x - centre) P[k] - ratio P[k-1] with the numbers of step k.
struct Step {
  double centre, ratio;
  double scale = 1;  // What P[k+1] is multiplied by in a basis.
};

// Of P² and of t P², for the last polynomial P of t = x - origin.
struct PolynomialSums {
  double norm, moment;
};

struct RecurrenceKernels {
  PolynomialSums (*sums)(const double* x, int rows, double origin, const Step* steps, int degree);
  // Each polynomial's values start `stride` after those of the one before.
  void (*basis)(const double* x, int rows, const Step* steps, int degree, double* out,
                std::int64_t stride);
};
GRAMIAN_DISPATCH(RecurrenceKernels, recurrence_kernels)

// The first steps to the polynomials of x - origin that are orthogonal on some values. The first
// ratio is the number of values, so that the product of the ratios up to k is the sum of P[k]².
//
// As a Jacobi matrix, m steps stand for the values in any sum of a polynomial of degree below 2 m.
// So those of two sets give those of their union (Elhay, Golub and Kautsky, 1992).
struct Orthogonal {
  double origin = 0;
  std::vector<Step> steps;
};

// For the finite x.
Orthogonal orthogonal_on(std::span<const double> x, int steps, int threads);
// They must have as many steps.
Orthogonal merged(const Orthogonal& first, const Orthogonal& second);

// Writes the polynomial of each step, one after the other.
void recurrence_basis(std::span<const double> x, std::span<const Step> steps, double* out);

}  // namespace gramian
