#pragma once

#include <cmath>
#include <cstddef>
#include <type_traits>

#include "gramian/base/pages.hpp"

namespace gramian {

// A dense row-major matrix of doubles, zero at first.
class Matrix {
 public:
  Matrix() = default;
  Matrix(int rows, int columns)
      : rows_(rows), columns_(columns), values_(zeros(std::size_t(rows) * columns)) {}

  int rows() const { return rows_; }
  int columns() const { return columns_; }
  double* operator[](int i) { return values_.data() + std::ptrdiff_t{i} * columns_; }
  const double* operator[](int i) const { return values_.data() + std::ptrdiff_t{i} * columns_; }

 private:
  int rows_ = 0, columns_ = 0;
  Array<double> values_;
};

// Free of overflow and underflow wherever the result is.
inline double euclidean_norm(const double* values, int count) {
  double sum = 0;
  for (int i = 0; i < count; ++i) sum += values[i] * values[i];
  if (sum > 1e-290 && sum < 1e290) return std::sqrt(sum);
  double norm = 0;
  for (int i = 0; i < count; ++i) norm = std::hypot(norm, values[i]);
  return norm;
}

template <class Integer>
constexpr Integer ceil_div(Integer a, std::type_identity_t<Integer> b) {
  return (a + b - 1) / b;
}

template <class Integer>
constexpr Integer round_up(Integer a, std::type_identity_t<Integer> multiple) {
  return ceil_div(a, multiple) * multiple;
}

}  // namespace gramian
