#include "gramian/robust/noise.hpp"

#include "gramian/input/element.hpp"
#include "gramian/robust/gaussian.hpp"

namespace gramian::robust {

double smooth_deviation(const Sizes& sizes, Loss loss, int rank, bool weighted) {
  const auto n = static_cast<double>(sizes.count);
  const Influence sums = sizes.influence(loss);
  const double slope = sums.slope / n;
  const double correction = 1 + rank / n * (sums.slope_squares / n / square(slope) - 1);
  const double variance = sums.squares / (n - rank) * (weighted ? sums.weight / n : 1);
  return slope > 0 ? correction * loss.cutoff * std::sqrt(variance) / slope : kNaN;
}

// Let the rows within the threshold have v times the variance of Gaussian noise. Least squares on
// them reports v times the variance that so many rows give, but as rows cross the threshold when
// the fit moves, it has 1 / v times that. So for many rows that select themselves the factor is
// 1 / v. A trimmed fit passes on some of its own, larger, error, and few rows fit their own noise:
// those terms are fitted to simulations of 8 to 1,500 Gaussian rows and 2 to 21 parameters.
double selection_factor(Selection selection) {
  const auto [radius, targets, crowding, trimmed] = selection;
  const double excess = 1 / variance_within(std::min(radius, 1e3), targets) - 1;
  return 1 + excess * (1 + 10 * crowding + trimmed * (2 + 50 * crowding)) +
         24 * trimmed * square(crowding);
}

}  // namespace gramian::robust
