#include "gramian/inference/algebra.hpp"

#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/cholesky.hpp"

namespace gramian {

Matrix transposed(const Matrix& matrix) {
  constexpr int kBlock = 32;  // Rows that are transposed together, while they stay in the cache.
  Matrix out(matrix.columns(), matrix.rows());
  for (int top = 0; top < matrix.rows(); top += kBlock) {
    const int end = std::min(top + kBlock, matrix.rows());
    for (int j = 0; j < matrix.columns(); ++j) {
      for (int i = top; i < end; ++i) out[j][i] = matrix[i][j];
    }
    checkpoint(8 * kBlock * matrix.columns());
  }
  return out;
}

Matrix block_of(const Matrix& matrix, int top, int left, int rows, int columns) {
  Matrix out(rows, columns);
  for (int i = 0; i < std::min(rows, matrix.rows() - top); ++i) {
    std::copy_n(matrix[top + i] + left, std::min(columns, matrix.columns() - left), out[i]);
    checkpoint(4 * columns);
  }
  return out;
}

void add_to(Matrix& total, const Matrix& part, double factor) {
  if (total.rows() != part.rows() || total.columns() != part.columns()) {
    throw std::invalid_argument("sums of another shape");
  }
  for (int i = 0; i < part.rows(); ++i) {
    for (int j = 0; j < part.columns(); ++j) total[i][j] += factor * part[i][j];
    checkpoint(4 * part.columns());
  }
}

void scale(Matrix& matrix, double factor) {
  for (int i = 0; i < matrix.rows() && factor != 1; ++i) {
    for (int j = 0; j < matrix.columns(); ++j) matrix[i][j] *= factor;
    checkpoint(4 * matrix.columns());
  }
}

Matrix plus_transpose(const Matrix& matrix) {
  Matrix sum = transposed(matrix);
  add_to(sum, matrix);
  return sum;
}

Matrix congruent(const Matrix& rows, const Matrix& middle, int threads) {
  Matrix product = times_transpose(times_transpose(rows, middle, threads), rows, threads);
  for (int i = 0; i < product.rows(); ++i) {
    for (int j = 0; j < i; ++j) product[j][i] = product[i][j];
    checkpoint(20 * i);
  }
  return product;
}

std::vector<bool> nonzero_rows(const Matrix& matrix) {
  std::vector<bool> nonzero;
  for (int i = 0; i < matrix.rows(); ++i) {
    nonzero.push_back(std::any_of(matrix[i], matrix[i + 1], [](double x) { return x != 0; }));
  }
  return nonzero;
}

std::vector<double> diagonal_of(const Matrix& matrix) {
  std::vector<double> diagonal(matrix.rows());
  for (int i = 0; i < matrix.rows(); ++i) diagonal[i] = matrix[i][i];
  return diagonal;
}

std::vector<double> weighted_squares(const Matrix& rows, std::span<const double> sizes) {
  std::vector<double> sums(rows.rows());
  for (int i = 0; i < rows.rows(); ++i) {
    for (int j = 0; j < rows.columns(); ++j) sums[i] += square(rows[i][j]) * sizes[j];
    checkpoint(4 * rows.columns());
  }
  return sums;
}

Matrix correlations_of(Matrix matrix) {
  std::vector<double> gains = diagonal_of(matrix);
  for (double& gain : gains) gain = gain > 0 ? 1 / std::sqrt(gain) : 0;
  for (int i = 0; i < matrix.rows(); ++i) {
    for (int j = 0; j < matrix.rows(); ++j) matrix[i][j] *= gains[i] * gains[j];
    checkpoint(4 * matrix.rows());
  }
  return matrix;
}

Symmetric to_symmetric(const Matrix& matrix) {
  Symmetric packed(matrix.rows());
  for (int i = 0; i < matrix.rows(); ++i) std::copy_n(matrix[i], i + 1, packed.row(i).hi);
  return packed;
}

bool eigenvalues_exceed(const Matrix& matrix, double least, const std::vector<bool>& used,
                        int threads) {
  double largest = 0;
  for (int i = 0; i < matrix.rows(); ++i) largest = std::max(largest, used[i] * matrix[i][i]);
  std::vector<double> scales(matrix.rows());
  for (int i = 0; i < matrix.rows(); ++i) {
    if (!used[i]) continue;
    if (!(matrix[i][i] > least)) return false;
    scales[i] = 1 / std::sqrt(largest);
  }
  return largest == 0 ||
         Cholesky(to_symmetric(matrix), scales, least / largest, threads).well_conditioned();
}

std::unique_ptr<Factor> factor_above(const Symmetric& matrix, double least, int threads) {
  Yardsticks yardsticks;
  for (int j = 0; j < matrix.order(); ++j) {
    yardsticks.spread.push_back(std::sqrt(std::max(matrix(j, j).hi, least)));
    yardsticks.noise.push_back(std::sqrt(least));
  }
  auto factor = factor_quickly(matrix, yardsticks, threads);
  return factor ? std::move(factor) : factor_carefully(matrix, yardsticks, matrix.order());
}

Matrix null_vectors(const Factor& factor, int size) {
  Matrix vectors(std::ssize(factor.relations), size);
  for (int i = 0; i < vectors.rows(); ++i) {
    const Relation& relation = factor.relations[i];
    vectors[i][relation.term] = 1;
    for (int k = 0; k < relation.coefficients.size(); ++k) {
      vectors[i][factor.pivots[k]] = -relation.coefficients[k].hi;
    }
    const double norm = euclidean_norm(vectors[i], size);
    for (int j = 0; j < size; ++j) vectors[i][j] /= norm;
  }
  return vectors;
}

}  // namespace gramian
