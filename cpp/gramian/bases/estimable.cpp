#include "gramian/bases/estimable.hpp"

#include <cmath>
#include <random>

namespace gramian {
namespace {

// How far rounding could move a term in one row: its dtype's, and that of the test's own sum.
double rounding_of(const Moments& moments, int term) {
  constexpr double kOfSpread = 1e-9, kOfMean = 1e-15;
  const double root_weight = std::sqrt(moments.weight.hi);
  const double spread = std::sqrt(moments.cross.diagonal(term).hi) / root_weight;
  // One row may hold all of a column's noise.
  const double noise = moments.noise(term) / root_weight * std::sqrt(moments.rows);
  return 8 * noise + kOfSpread * spread + kOfMean * std::abs(moments.mean[term].hi);
}

}  // namespace

Predictor sum_of_dependences(const Solution& solution, int threads) {
  constexpr double kLeastRounding = 1e-150;  // For a term that was 0 in every row.
  Moments moments = *solution.moments;
  moments.cross.drop_root();
  Predictor sum{WideArray(moments.terms + 1), Matrix(1, moments.terms)};
  for (int j = 0; j < moments.terms; ++j) sum.centre.set(j, moments.mean[j]);

  const System system(moments, solution.options.intercept, {}, threads);
  double* const slopes = sum.slopes[0];
  const std::vector<Dependence> dependences = system.collinearity().dependences;
  std::mt19937 random;
  for (const auto& [term, others, coefficients] : dependences) {
    double rounding = kLeastRounding + rounding_of(moments, term);
    for (std::size_t k = 0; k < others.size(); ++k) {
      rounding += std::abs(coefficients[k].hi) * rounding_of(moments, others[k]);
    }
    const double weight = (0.5 + 0x1p-33 * random()) / std::ssize(dependences);
    slopes[term] += weight / rounding;
    for (std::size_t k = 0; k < others.size(); ++k) {
      slopes[others[k]] -= weight / rounding * coefficients[k].hi;
    }
  }
  return sum;
}

void blank_inestimable(const Predictor& sum, Data data, double* values, int targets, int threads) {
  data.y.clear();
  std::vector<double> breaches(data.rows);
  sum.evaluate(data, breaches.data(), threads);
  for (std::int64_t i = 0; i < data.rows; ++i) {
    if (std::abs(breaches[i]) > 1) std::fill_n(values + i * targets, targets, kNaN);
  }
}

}  // namespace gramian
