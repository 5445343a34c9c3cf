#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/cholesky.hpp"
#include "gramian/solve/factor.hpp"
#include "gramian/solve/together.hpp"

namespace gramian {
namespace {

// The inverse, which is not refined, then has 11 digits, and each refinement gains as many.
constexpr double kLeastEigenvalue = 1e-5;
constexpr int kRefinements = 2;
// Past one dependent term in this many, their solves cost more than the careful factor.
constexpr int kTermsForEachRelation = 16;

class QuickFactor final : public Factor {
 public:
  QuickFactor(const Symmetric& matrix, std::vector<double> scales, double least_eigenvalue,
              int threads)
      : matrix_(matrix),
        scales_(std::move(scales)),
        cholesky_(matrix, scales_, least_eigenvalue, threads, width() / kTermsForEachRelation) {
    for (int j = 0; j < width(); ++j) {
      if (scales_[j] == 0) relations.push_back({j, {}, 0});
    }
    for (int j : cholesky_.skipped()) scales_[j] = 0;
    for (int j = 0; j < width(); ++j) {
      if (scales_[j] > 0) pivots.push_back(j);
    }
  }

  // Whether the pivots are well-conditioned and every other term is dependent on them.
  bool complete(const Yardsticks& yardsticks) {
    if (!cholesky_.well_conditioned()) return false;
    for (int term : cholesky_.skipped()) {
      WideArray products(width()), packed(std::ssize(pivots));
      for (int j = 0; j < width(); ++j) products.set(j, matrix_(term, j));
      const WideArray coefficients = solve(products.begin());
      for (int k = 0; k < packed.size(); ++k) packed.set(k, coefficients[pivots[k]]);
      const Wide left = products[term] - dot(products.begin(), coefficients.begin(), width());
      relations.push_back(relation_of(term, std::move(packed), yardsticks));
      if (left.hi > square(relations.back().tolerance)) return false;
    }
    return true;
  }

  WideArray solve(WideIn b) const override {
    WideArray x(width()), reached(width());
    std::vector<double> step(width());
    for (int round = 0; round <= kRefinements; ++round) {
      if (round > 0) reached = matrix_.times(x);
      for (int j = 0; j < width(); ++j) step[j] = (b[j] - reached[j]).hi * scales_[j];
      cholesky_.forward(step);
      cholesky_.backward(step);
      for (int j = 0; j < width(); ++j) x.set(j, x[j] + Wide{step[j] * scales_[j]});
      checkpoint(std::int64_t{20} * width() * width());
    }
    return x;
  }

  std::vector<Solved> solve_together(int count, int threads) const override {
    // The move to least norm needs every digit.
    if (!cholesky_.skipped().empty() || !cholesky_.pays_to_invert(count)) return {};
    return gramian::solve_together(matrix_, count, scales_, cholesky_, threads);
  }

  void whiten(WideIn v, double* out) const override {
    for (int j = 0; j < width(); ++j) out[j] = v[j].hi * scales_[j];
    cholesky_.forward({out, scales_.size()});
  }

  void whiten_units(double* out, std::ptrdiff_t stride) const override {
    cholesky_.invert(out, stride);
    for (int j = 0; j < width(); ++j) {
      for (int k = j; k < width(); ++k) out[j * stride + k] *= scales_[j];
    }
  }

  int width() const override { return static_cast<int>(scales_.size()); }

 private:
  const Symmetric& matrix_;
  std::vector<double> scales_;
  Cholesky cholesky_;
};

}  // namespace

std::unique_ptr<Factor> factor_quickly(const Symmetric& matrix, const Yardsticks& yardsticks,
                                       int threads) {
  std::vector<double> scales(yardsticks.spread.size());
  double least_eigenvalue = kLeastEigenvalue;
  for (int j = 0; j < std::ssize(scales); ++j) {
    if (matrix(j, j).hi == 0) continue;
    scales[j] = 1 / yardsticks.spread[j];
    least_eigenvalue = std::max(least_eigenvalue, 10 * square(yardsticks.noise[j] * scales[j]));
  }
  auto factor = std::make_unique<QuickFactor>(matrix, std::move(scales), least_eigenvalue, threads);
  if (!factor->complete(yardsticks)) return nullptr;
  return factor;
}

}  // namespace gramian
