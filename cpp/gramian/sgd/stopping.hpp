// Decides whether the loss is near the least. Slow progress is no sign of that: it is also what
// correlated columns give. The excess is g . H^-1 g for half the gradient g, so it is at most
// |g|^2 / (the least curvature).
#pragma once

#include "gramian/sgd/descent.hpp"

namespace gramian::sgd {

class Stopping {
 public:
  explicit Stopping(const Descent& objective) : objective_(objective) {}

  // The squared length of a gradient that rounding alone could give. Large coefficients add nothing
  // to it: what they lose in a residual is a change to y, for which the gradient is still right.
  double noise() const { return 1e-31 * objective_.variance(objective_.rows.terms); }

  // `known_excess` is a part of the excess that `slope` does not show.
  bool reached(const Slope& slope, double known_excess = 0) {
    // An exact fit has no loss to be relative to.
    const double size = slope.loss + 1e-12 * objective_.variance(objective_.rows.terms);
    const double allowed = objective_.settings.tolerance * size - known_excess;
    if (allowed < 0) return false;
    const double steepness = objective_.steepness(slope.gradient);
    // Directions flatter than this, or than the columns' own rounding, count as collinear.
    constexpr double kFlat = 1e-20;
    const double beyond = steepness - (kFlat * allowed + noise());
    if (slope.loss <= allowed || beyond <= 0) return true;
    if (beyond <= kCoarsest * slope.loss) {
      if (rounding_ < 0) rounding_ = coarsest_rounding();
      if (beyond <= rounding_ * slope.loss) return true;
    }
    if (steepness > allowed / 10) return false;
    if (curvature_ < 0) curvature_ = objective_.least_curvature();
    return steepness <= curvature_ * allowed;
  }

 private:
  static constexpr double kCoarsest = 1e-5;  // Above the next for any type.

  // The squared relative error of the coarsest column.
  double coarsest_rounding() const {
    const Scales& seen = objective_.seen;
    const double limit = 1e-14 * objective_.settings.tolerance;
    double coarsest = 0;
    for (int j = 0; j < objective_.rows.terms; ++j) {
      if (square(seen.rounding[j]) > coarsest) coarsest = square(seen.rounding[j]);
      // An offset coarsens a column. That counts up to a limit: such values are often exact.
      const double error = seen.weight * square(seen.rounding[j] * seen.mean.hi[j]);
      const double squares = seen.information(j, objective_.centred());
      if (error > coarsest * squares && squares > 0) {
        coarsest = std::max(coarsest, std::min(error / squares, limit));
      }
    }
    return coarsest;
  }

  const Descent& objective_;
  double rounding_ = -1, curvature_ = -1;  // Until they are needed.
};

}  // namespace gramian::sgd
