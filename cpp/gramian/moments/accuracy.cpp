#include "gramian/moments/accuracy.hpp"

#include <algorithm>
#include <utility>

#include "gramian/numeric/cholesky.hpp"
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
    double size = 1;
    for (double value : v) size += square(value);
    if (y >= terms && unexplained >= kLeastUnexplained * size) return true;
    if (y < terms && unexplained > kNothingLeft * size) return false;
    for (int j = 0; j < terms; ++j) v[j] = tidy(v[j] * scales[j] / scale, scales[j] / scale);
    explained.push_back({y, v});
    return std::ssize(explained) <= most;
  };
  std::vector<std::pair<int, double>> doubtful;
  for (int j : factor.skipped()) doubtful.emplace_back(j, std::exchange(scales[j], 0));
  for (int y = terms; y < moments.variables(); ++y) doubtful.emplace_back(y, scales[y]);
  for (const auto& [variable, scale] : doubtful) {
    if (scale > 0 && !passes(variable, scale)) return {};
  }
  return explained;
}

}  // namespace gramian
