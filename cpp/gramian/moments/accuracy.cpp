#include "gramian/moments/accuracy.hpp"

#include <algorithm>
#include <utility>

#include "gramian/numeric/cholesky.hpp"
#include "gramian/numeric/multiply.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

// Set for the worst data, whose rows repeat so that rounding errors add up instead of cancelling.
constexpr double kLeastEigenvalue = 2e-3;
constexpr double kLeastUnexplained = 2e-6;
// What the sums' own errors can leave of an exact combination.
constexpr double kNothingLeft = 1e-13;

// Dummies, copies and totals have slopes of few bits, which then leave residuals of exactly 0.
// `unit` is the slope that would carry all of the variable's spread.
double tidy(double slope, double unit) {
  if (unit == 0) return 0;
  const double off = std::remainder(slope, std::ldexp(1.0, std::ilogb(unit) - 20));
  return std::abs(off) <= 1e-12 * unit ? slope - off : slope;
}

// The sums of squares of a scaled variable and of its effects.
double size(std::span<const double> slopes) {
  double sum = 1;
  for (double slope : slopes) sum += square(slope);
  return sum;
}

// Sets the scale of each target that passes to 0, in one matrix product.
void pass_together(const Moments& moments, const Cholesky& factor, std::span<double> scales,
                   int threads) {
  const int terms = moments.terms;
  Matrix sums(moments.targets, terms);
  for (int y = 0; y < moments.targets; ++y) {
    const double* const row = moments.cross.row(terms + y).hi;
    for (int j = 0; j < terms; ++j) sums[y][j] = row[j] * scales[terms + y] * scales[j];
  }
  const Matrix slopes = times_transpose(sums, factor.inverse(), threads);
  for (int y = 0; y < moments.targets; ++y) {
    double& scale = scales[terms + y];
    double unexplained = moments.cross.diagonal(terms + y).hi * scale * scale;
    for (int j = 0; j < terms; ++j) unexplained -= sums[y][j] * slopes[y][j];
    if (unexplained >= kLeastUnexplained * size({slopes[y], slopes[y + 1]})) scale = 0;
  }
}

}  // namespace

std::optional<std::vector<Explained>> judge_sums(const Moments& moments,
                                                 std::span<const double> error_scale, int most,
                                                 int threads) {
  // A constant was shifted to exact zeros, and has no error: it gets a scale of 0.
  std::vector<double> scales(moments.variables());
  for (int j = 0; j < moments.variables(); ++j) {
    const double squares = std::max(error_scale[j], moments.cross(j, j).hi);
    scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  const int terms = moments.terms;
  const Cholesky factor(moments.cross, std::span(scales).first(terms), kLeastEigenvalue, threads,
                        most);
  if (!factor.well_conditioned()) return {};

  std::vector<Explained> explained;
  std::vector<double> v(terms);
  const auto passes = [&](int y, double scale) {
    for (int j = 0; j < terms; ++j) v[j] = moments.cross(y, j).hi * scale * scales[j];
    factor.forward(v);
    double unexplained = moments.cross(y, y).hi * scale * scale;
    for (double value : v) unexplained -= square(value);
    factor.backward(v);
    checkpoint(std::int64_t{2} * terms * terms);
    if (y >= terms && unexplained >= kLeastUnexplained * size(v)) return true;
    if (y < terms && unexplained > kNothingLeft * size(v)) return false;
    for (int j = 0; j < terms; ++j) v[j] = tidy(v[j] * scales[j] / scale, scales[j] / scale);
    explained.push_back({y, v});
    return std::ssize(explained) <= most;
  };
  std::vector<std::pair<int, double>> doubtful;
  for (int j : factor.skipped()) doubtful.emplace_back(j, std::exchange(scales[j], 0));
  if (factor.pays_to_invert(moments.targets)) pass_together(moments, factor, scales, threads);
  for (int y = terms; y < moments.variables(); ++y) doubtful.emplace_back(y, scales[y]);
  for (const auto& [variable, scale] : doubtful) {
    if (scale > 0 && !passes(variable, scale)) return {};
  }
  return explained;
}

}  // namespace gramian
