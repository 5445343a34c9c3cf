#include "gramian/moments/accuracy.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/random.hpp"
#include "gramian/moments/rough_factor.hpp"

namespace gramian {
namespace {

// A constant was shifted to exact zeros, and has no error: it gets a scale of 0.
std::vector<double> error_scales(const PassSums& sums) {
  std::vector<double> scales(sums.moments.variables());
  for (int j = 0; j < std::ssize(scales); ++j) {
    const double squares = std::max(sums.error_scale[j], sums.moments.cross.diagonal(j).hi);
    scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  return scales;
}

// Whether a residual is so small that plain sums of it are as good as careful sums of its variable.
// A term must also be collinear: otherwise its coefficient rests on the residual, however small.
bool is_negligible(int j, const PassSums& sums, const Moments& restored) {
  const double squares = restored.cross.diagonal(j).hi;
  if (j >= restored.terms) return sums.error_scale[j] <= 1e-16 * squares;
  const double at_most = sums.moments.cross.diagonal(j).hi + 1e-13 * sums.error_scale[j];
  return at_most <= std::max(1e-29 * squares, square(restored.noise(j)));
}

bool is_well_conditioned(const RoughFactor& factor, double margin) {
  return factor.cholesky().well_conditioned() &&
         factor.nearly_fitted_targets(margin * kLeastUnexplained).empty();
}

std::vector<double> term_norms(const Moments& moments) {
  std::vector<double> norms(moments.terms);
  for (int j = 0; j < moments.terms; ++j) norms[j] = std::sqrt(moments.cross.diagonal(j).hi);
  return norms;
}

// With z = T x, an error e in the scaled sums Z'y moves the effects by
//   diag(|x|) T' diag(1 / |z|) S^-1 e,  where S is the scaled Z'Z.
// Returns the largest norm of a row of that matrix, as errors of random signs show it.
double sensitivity(const RoughFactor& factor, const Decorrelation& decorrelation,
                   const std::vector<double>& norms) {
  constexpr int kProbes = 12;
  const int terms = static_cast<int>(norms.size());
  Random random(0);
  std::vector<double> on_z(terms), squares(terms);
  for (int probe = 0; probe < kProbes; ++probe) {
    for (double& error : on_z) error = random.below(2) ? 1 : -1;
    factor.cholesky().forward(on_z);
    factor.cholesky().backward(on_z);
    for (int j = 0; j < terms; ++j) on_z[j] *= factor.scale(j);
    std::vector<double> on_x = on_z;
    for (const Substitution& child : decorrelation.substitutions) {
      if (child.variable >= terms) break;
      for (const auto& [parent, slope] : decorrelation.parents_of(child))
        on_x[parent] -= slope * on_z[child.variable];
    }
    for (int j = 0; j < terms; ++j) squares[j] += square(on_x[j] * norms[j]) / kProbes;
    checkpoint(std::int64_t{2} * terms * terms);
  }
  return terms == 0 ? 0 : std::sqrt(std::ranges::max(squares));
}

// The errors in Z'Z are multiplied by the effects of z. A term's effect of 1 is a combination of
// those, and this is the largest norm of such a combination.
double growth(const RoughFactor& factor, const Decorrelation& decorrelation,
              const std::vector<double>& norms) {
  const int terms = static_cast<int>(norms.size());
  Matrix in_z(terms, terms);
  double largest = 1;
  for (const Substitution& child : decorrelation.substitutions) {
    const int j = child.variable;
    if (j >= terms || norms[j] == 0) continue;
    if (factor.is_pivot(j)) in_z[j][j] = 1 / factor.scale(j);
    for (const auto& [parent, slope] : decorrelation.parents_of(child)) {
      for (int k = 0; k <= parent; ++k) in_z[j][k] += slope * in_z[parent][k];
    }
    largest = std::max(largest, euclidean_norm(in_z[j], j + 1) / norms[j]);
    checkpoint(std::int64_t{j} * child.count);
  }
  return largest;
}

// How much larger than a variable its stand-in was, at worst. A sample that missed the rows that
// count most gives shifts and slopes that add to a variable, and so to the errors of its sums.
double inflation(const PassSums& sums, const Moments& restored) {
  double largest = 1;
  for (int j = 0; j < restored.variables(); ++j) {
    const double squares = restored.cross.diagonal(j).hi;
    if (sums.error_scale[j] > largest * squares) largest = sums.error_scale[j] / squares;
  }
  return std::sqrt(largest);
}

}  // namespace

bool keeps_digits(const PassSums& sums, double margin, int threads) {
  const RoughFactor factor(sums.moments, error_scales(sums), margin * kLeastEigenvalue, threads);
  return is_well_conditioned(factor, margin);
}

bool keeps_digits(const PassSums& sums, const Decorrelation& decorrelation, const Moments& restored,
                  double margin, int threads) {
  std::vector<double> scales = error_scales(sums);
  for (const Substitution& child : decorrelation.substitutions) {
    if (child.count > 0 && is_negligible(child.variable, sums, restored))
      scales[child.variable] = 0;
  }
  const RoughFactor factor(sums.moments, std::move(scales), margin * kLeastEigenvalue, threads);
  if (!is_well_conditioned(factor, margin)) return false;
  const std::vector<double> norms = term_norms(restored);
  const double errors = growth(factor, decorrelation, norms) * inflation(sums, restored);
  return margin * sensitivity(factor, decorrelation, norms) * errors <= kMostAmplification;
}

}  // namespace gramian
