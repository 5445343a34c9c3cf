// Cholesky's factorisation in plain doubles, for well-conditioned matrices. It is our own because
// LAPACK's bits change with the number of BLAS threads.
#pragma once

#include <span>

#include "gramian/numeric/symmetric.hpp"

namespace gramian {

class Cholesky {
 public:
  // Factors the leading block of `matrix` that matches `scales`, with row and column j multiplied
  // by scales[j]. Where a scale is 0 the identity's row stands in. So it does for up to
  // `most_skipped` columns that those before them explain too well.
  Cholesky(const Symmetric& matrix, std::span<const double> scales, double least_eigenvalue,
           int threads, int most_skipped = 0);

  // Whether the scaled matrix's eigenvalues are all above about least_eigenvalue. The other
  // methods need that.
  bool well_conditioned() const { return well_conditioned_; }
  double least_eigenvalue() const { return least_eigenvalue_; }  // To about a factor of two.
  const std::vector<int>& skipped() const { return skipped_; }

  void forward(std::span<double> v) const;   // v = L^-1 v
  void backward(std::span<double> v) const;  // v = L^-T v
  // Writes L^-1 e_j to out + j * out_stride, for every j.
  void invert(double* out, std::ptrdiff_t out_stride) const;

 private:
  bool factor(const Symmetric& matrix, std::span<const double> scales, double least_pivot,
              int most_skipped);
  const double* row(int i) const { return lower_.data() + i * stride_; }

  int order_, threads_;
  std::ptrdiff_t stride_;
  AlignedVector lower_;              // Rows of L, with zeros above the diagonal and as padding.
  std::vector<double> reciprocals_;  // Of its diagonal.
  std::vector<int> skipped_;
  bool well_conditioned_;
  double least_eigenvalue_ = 1;
};

}  // namespace gramian
