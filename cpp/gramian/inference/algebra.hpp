// The few steps of dense algebra that finish a sandwich.
#pragma once

#include <algorithm>

#include "gramian/linalg/multiply.hpp"
#include "gramian/solve/factor.hpp"

namespace gramian {

Matrix transposed(const Matrix& matrix);
// So many rows and columns from (top, left) on. What lies beyond the matrix is zero.
Matrix block_of(const Matrix& matrix, int top, int left, int rows, int columns);
// total += factor * part. Throws std::invalid_argument if the shapes differ.
void add_to(Matrix& total, const Matrix& part, double factor = 1);
void scale(Matrix& matrix, double factor);
// A square matrix plus its transpose.
Matrix plus_transpose(const Matrix& matrix);
// rows * middle * rows', for a symmetric middle.
Matrix congruent(const Matrix& rows, const Matrix& middle, int threads);
// Which rows are not all zeros. Of a whitening's axes, those are the independent terms'.
std::vector<bool> nonzero_rows(const Matrix& matrix);
std::vector<double> diagonal_of(const Matrix& matrix);
// The diagonal of rows * diag(sizes) * rows': the size of the terms that `congruent` adds up.
std::vector<double> weighted_squares(const Matrix& rows, std::span<const double> sizes);
// A covariance matrix scaled to a diagonal of ones, or zeros where it has no variance.
Matrix correlations_of(Matrix matrix);

Symmetric to_symmetric(const Matrix& matrix);
// Whether a symmetric matrix has no eigenvalue below about `least`, over the rows that are `used`.
bool eigenvalues_exceed(const Matrix& matrix, double least, const std::vector<bool>& used,
                        int threads);
// A factor in which a pivot below `least` counts as zero. `matrix` must outlive it.
std::unique_ptr<Factor> factor_above(const Symmetric& matrix, double least, int threads);
// For each of its relations, a row of unit length that the factored matrix takes to zero.
Matrix null_vectors(const Factor& factor, int size);

}  // namespace gramian
