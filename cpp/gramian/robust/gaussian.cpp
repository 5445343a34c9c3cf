#include "gramian/robust/gaussian.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace gramian::robust {

// The incomplete gamma ratio P(k / 2, radius^2 / 2). It starts from P(1/2, x) = erf(sqrt(x)) or
// P(0, x) = 1, and P(a + 1, x) = P(a, x) - x^a exp(-x) / Gamma(a + 1).
double probability_within(double radius, int k) {
  const double x = radius * radius / 2;
  const bool odd = k % 2;
  double probability = odd ? std::erf(std::sqrt(x)) : 1;
  double log_term = (odd ? std::log(4 * x / std::numbers::pi) / 2 : 0) - x;
  for (double a = odd ? 0.5 : 0; a < k / 2.0; ++a) {
    probability -= std::exp(log_term);
    log_term += std::log(x / (a + 1));
  }
  return std::max(probability, 0.0);
}

double radius_holding(double probability, int k) {
  double low = 0, high = std::sqrt(k) + 10;
  for (int step = 0; step < 56; ++step) {
    const double middle = (low + high) / 2;
    (probability_within(middle, k) < probability ? low : high) = middle;
  }
  return high;
}

double variance_within(double radius, int k) {
  if (radius < 1e-2) return radius * radius / (k + 2);  // Where the recurrence cancels.
  return probability_within(radius, k + 2) / probability_within(radius, k);
}

}  // namespace gramian::robust
