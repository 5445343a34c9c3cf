// Decides whether the loss is near the least. Slow progress is no sign of that: it is also what
// correlated columns give. The excess is g . H^-1 g for half the gradient g, so it is at most
// |g|^2 / (the least curvature).
#pragma once

#include <optional>

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

class Stopping {
 public:
  explicit Stopping(const Problem& problem) : problem_(problem) {
    for (int j = 0; j < problem.rows.terms; ++j) {
      rounding_ = std::max(rounding_, problem.seen.rounding[j]);
    }
  }

  // The squared length of a gradient that rounding alone could give.
  double noise(const Vector& coef) const {
    return 1e-31 * (problem_.variance(problem_.rows.terms) + problem_.distance(coef));
  }

  // `known_excess` is a part of the excess that `slope` does not show.
  bool reached(const Vector& coef, const Slope& slope, double known_excess = 0) {
    // An exact fit has no loss to be relative to.
    const double size = slope.loss + 1e-12 * problem_.variance(problem_.rows.terms);
    const double allowed = problem_.settings.tolerance * size - known_excess;
    if (allowed < 0) return false;
    const double steepness = problem_.steepness(slope.gradient);
    // Directions flatter than this, or than the columns' own rounding, count as collinear.
    constexpr double kFlat = 1e-14;
    const double floor = noise(coef) + square(rounding_) * slope.loss;
    if (slope.loss <= allowed || steepness <= kFlat * allowed + floor) return true;
    if (steepness > allowed / 10) return false;
    if (!curvature_) curvature_ = problem_.least_curvature();
    return steepness <= *curvature_ * allowed;
  }

 private:
  const Problem& problem_;
  double rounding_ = 0;
  std::optional<double> curvature_;
};

}  // namespace gramian::sgd
