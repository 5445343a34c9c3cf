// Cholesky's factorisation in plain doubles, for well-conditioned matrices. It is our own because
// LAPACK's bits change with the number of BLAS threads.
#pragma once

#include <algorithm>
#include <span>

#include "gramian/linalg/symmetric.hpp"

namespace gramian {

class Cholesky {
 public:
  // Factors the leading block of `matrix` that matches `scales`, with row and column j multiplied
  // by scales[j], which must bring the diagonal to 1 or less. Where a scale is 0 the identity's row
  // stands in. So it does for up to `most_skipped` columns that those before them explain too well.
  Cholesky(const Symmetric& matrix, std::span<const double> scales, double least_eigenvalue,
           int threads, int most_skipped = 0);

  // Whether the scaled matrix's eigenvalues are all above about least_eigenvalue. The other
  // methods need that.
  bool well_conditioned() const { return well_conditioned_; }
  double least_eigenvalue() const;  // To about a factor of two.
  // What the columns before it leave of a column's diagonal entry.
  double pivot(int j) const { return 1 / square(reciprocals_[j]); }
  const std::vector<int>& skipped() const { return skipped_; }

  void forward(std::span<double> v) const;   // v = L^-1 v
  void backward(std::span<double> v) const;  // v = L^-T v
  // Writes L^-1 e_j to out + j * out_stride, for every j. The output must start as zeros.
  void invert(double* out, std::ptrdiff_t out_stride) const;
  Matrix inverse() const;  // Of L L'.
  // Whether so many solves are quicker as a product with that.
  bool pays_to_invert(int solves) const { return order_ >= 16 && solves >= 8 + order_ / 32; }

  // L is kept in panels of this many of its rows, transposed: line k of a panel is their column k.
  static constexpr int kPanel = 32;
  static constexpr int kLinesAtOnce = 4;

 private:
  bool factor(const Symmetric& matrix, std::span<const double> scales, double least_pivot,
              int most_skipped);
  int panels() const { return ceil_div(order_, kPanel); }
  int height(int index) const { return std::min(kPanel, order_ - index * kPanel); }
  static std::ptrdiff_t offset(std::ptrdiff_t index) {
    return index * (index + 1) / 2 * kPanel * kPanel;
  }
  const double* panel(int index) const { return lower_.data() + offset(index); }

  int order_, threads_;
  Array<double> lower_;              // Without its diagonal, and zero beyond.
  std::vector<double> reciprocals_;  // Of the diagonal.
  std::vector<int> skipped_;
  bool well_conditioned_;
};

// A line is Cholesky::kPanel doubles.
struct CholeskyKernels {
  // For i < count, block's line i -= the sum over k < length of factors[k][i] times lines[k].
  // Goes on to a multiple of kLinesAtOnce.
  void (*subtract)(double* block, int count, const double* factors, const double* lines,
                   int length);
  // Block's line i -= the sum over k < i of factors[k][i] times its line k, and is then multiplied
  // by reciprocals[i], for i < count in turn. If `factors` is the block, each reciprocal is first
  // set from its pivot, or to 0 for one below `least_pivot`.
  void (*substitute)(double* block, int count, const double* factors, double* reciprocals,
                     double least_pivot);
  // line -= the sum over k < length of v[k] times lines[k].
  void (*subtract_combination)(double* line, const double* v, const double* lines, int length);
  // v[k] -= the dot product of `line` and lines[k], for k < length, a multiple of kMaxLanes.
  void (*subtract_dots)(double* v, const double* line, const double* lines, int length);
};
GRAMIAN_DISPATCH(CholeskyKernels, cholesky_kernels)

}  // namespace gramian
