#include "gramian/bases/splines.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "gramian/base/matrix.hpp"
#include "gramian/bases/blocks.hpp"
#include "gramian/input/element.hpp"

namespace gramian {

void b_splines(std::span<const double> x, std::span<const double> knots, int degree, double* out) {
  const int intervals = static_cast<int>(knots.size()) - 1;
  std::vector<double> edges(knots.begin(), knots.end());
  AlignedVector scratch(intervals * kMaxLanes);
  std::fill_n(edges.begin(), degree + 1, -kInfinity);
  std::fill_n(edges.rbegin(), degree + 1, kInfinity);
  // Each ramp is exactly 0 at its foot, so a spline that no row reaches is a column of zeros.
  const auto ramp = [](double foot, double top, double if_tied) {
    return foot == top ? Ramp{foot, 0, if_tied} : Ramp{foot, 1 / (top - foot), 0};
  };
  std::vector<Ramp> ramps;
  for (int d = 1; d <= degree; ++d) {
    for (int i = 0; i < intervals - d; ++i) {
      ramps.push_back(ramp(knots[i], knots[i + d], 0));
      ramps.push_back(ramp(knots[i + d + 1], knots[i + 1], 1));
    }
  }
  const SplineRecurrence recurrence{edges.data(), intervals, degree, ramps.data()};
  for_each_block(0, std::ssize(x), intervals * (degree + 1), [&](auto first, int rows) {
    spline_kernels().b_splines(recurrence, &x[first], rows, scratch.data(), out + first,
                               std::ssize(x));
  });
}

// With a and b the shares of the way to the right and the left knot, h apart, a spline is
// a f[j] + b f[j+1] + ((a³ - a) f''[j] + (b³ - b) f''[j+1]) h² / 6.
void cubic_splines(std::span<const double> x, std::span<const double> knots, const double* values,
                   const double* bends, int count, double* out) {
  for_each_block(0, std::ssize(x), 10 * count, [&](auto first, int rows) {
    std::ptrdiff_t places[kBlockRows];
    double weights[kBlockRows][4];
    for (int i = 0; i < rows; ++i) {
      const double at = x[first + i];
      std::size_t j = 0;
      for (std::size_t k = 1; k + 1 < knots.size(); ++k) j += knots[k] < at;
      const double h = knots[j + 1] - knots[j], b = (at - knots[j]) / h, a = 1 - b;
      const auto bend = [h](double share) {
        return (square(std::max(share, 0.0)) - 1) * share * (h * h * (1.0 / 6));
      };
      places[i] = j * count;
      std::ranges::copy(std::array{a, b, bend(a), bend(b)}, weights[i]);
    }
    for (int c = 0; c < count; ++c) {
      double* const column = out + c * std::ssize(x) + first;
      for (int i = 0; i < rows; ++i) {
        const double *f = values + places[i] + c, *g = bends + places[i] + c, *w = weights[i];
        column[i] = (w[0] * f[0] + w[1] * f[count]) + (w[2] * g[0] + w[3] * g[count]);
      }
    }
  });
}

}  // namespace gramian
