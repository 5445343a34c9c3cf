// What standardising needs to know of each variable: the columns of X, then y.
#pragma once

#include <numeric>
#include <span>
#include <vector>

#include "gramian/numeric/tile.hpp"

namespace gramian::sgd {

using Vector = std::vector<double>;

inline double dot(std::span<const double> a, std::span<const double> b) {
  return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0);
}

// Of one variable's deviations d from a shift, over rows of weight w.
struct Sums {
  double sum = 0;      // of w d
  double squares = 0;  // of w d^2
  double peak = 0;     // The largest sqrt(w) |d|.
};

struct Survey {
  Tally tally;
  std::vector<Sums> sums;

  void operator+=(const Survey& other);
};

struct Summary {
  Summary() = default;
  // Throws BadValue for a variable whose squares overflow or vanish.
  Summary(const Survey& survey, WideArray shifts, Vector rounding);

  int terms() const { return static_cast<int>(squares.size()) - 1; }
  // The sum of squares about the mean, or about zero.
  double information(int j, bool centred) const {
    return centred ? squares[j] : squares[j] + weight * mean[j].hi * mean[j].hi;
  }
  // To within the rounding of its type.
  bool is_constant(int j) const { return squares[j] / weight <= square(rounding[j] * mean[j].hi); }
  void merge(const Summary& other);

  std::int64_t rows = 0, dropped = 0;
  double weight = 0;
  bool cancelled = false;  // Some squares were taken so far from the mean that they lack digits.
  WideArray mean;
  Vector squares, peak, rounding;
};

}  // namespace gramian::sgd
