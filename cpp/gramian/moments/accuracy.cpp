#include "gramian/moments/accuracy.hpp"

#include <algorithm>

#include "gramian/numeric/cholesky.hpp"

namespace gramian {
namespace {

// Set for the worst data, whose rows repeat so that rounding errors add up instead of cancelling.
constexpr double kLeastEigenvalue = 2e-3;
constexpr double kLeastUnexplained = 2e-6;

}  // namespace

Accuracy::Accuracy(const Moments& moments, std::span<const double> error_scale, int threads) {
  // A constant was shifted to exact zeros, and has no error: it gets a scale of 0.
  std::vector<double> scales(moments.variables());
  for (int j = 0; j < moments.variables(); ++j) {
    const double squares = std::max(error_scale[j], moments.cross(j, j).hi);
    scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  const Cholesky factor(moments.cross, std::span(scales).first(moments.terms), kLeastEigenvalue,
                        threads);
  if (!factor.well_conditioned()) return;
  terms_suffice = targets_suffice = true;
  slopes = Matrix(moments.targets, moments.terms);
  std::vector<double> v(moments.terms);
  for (int y = moments.terms; y < moments.variables(); ++y) {
    if (scales[y] == 0) continue;
    for (int j = 0; j < moments.terms; ++j) v[j] = moments.cross(y, j).hi * scales[y] * scales[j];
    factor.forward(v);
    double unexplained = moments.cross(y, y).hi * scales[y] * scales[y];
    for (double value : v) unexplained -= square(value);
    factor.backward(v);
    double size = 1;
    for (double value : v) size += square(value);
    targets_suffice &= unexplained >= kLeastUnexplained * size;
    for (int j = 0; j < moments.terms; ++j)
      slopes[y - moments.terms][j] = v[j] * scales[j] / scales[y];
  }
}

}  // namespace gramian
