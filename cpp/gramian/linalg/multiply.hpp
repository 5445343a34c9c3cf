// The product of two matrices. Unlike a BLAS, it keeps to the caller's threads, answers Ctrl-C,
// and gives the same bits with any number of threads.
#pragma once

#include <cstddef>

#include "gramian/base/matrix.hpp"
#include "gramian/base/target.hpp"

namespace gramian {

// Row-major, without gaps. c = a b', where a is m by k, b is n by k, and c is m by n.
void multiply_by_transpose(const double* a, const double* b, double* c, int m, int n, int k,
                           int threads);
Matrix times_transpose(const Matrix& a, const Matrix& b, int threads);

struct MultiplyKernels {
  // The kernel takes b a panel at a time: so many of its rows, transposed.
  static constexpr int kPanel = 2 * kMaxLanes;

  // c[i * stride + j] = the sum over l < k of a[i * step + l] panel[l * kPanel + j], for j < width.
  void (*by_panel)(const double* a, std::ptrdiff_t step, const double* panel, int m, int k,
                   int width, double* c, std::ptrdiff_t stride);
};
GRAMIAN_DISPATCH(MultiplyKernels, multiply_kernels)

}  // namespace gramian
