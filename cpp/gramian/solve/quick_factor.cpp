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
// From this many terms on, the careful factor takes so long that a second try is worth making.
constexpr int kSecondTryFrom = 1000;

std::vector<double> zeroed(std::vector<double> values, const std::vector<int>& places) {
  for (int j : places) values[j] = 0;
  return values;
}

class QuickFactor final : public Factor {
 public:
  // The terms `left_out` are taken to be dependent, and so are those that Cholesky skips.
  QuickFactor(const Symmetric& matrix, const std::vector<double>& scales, std::vector<int> left_out,
              double least_eigenvalue, int threads)
      : matrix_(matrix),
        scales_(zeroed(scales, left_out)),
        left_out_(std::move(left_out)),
        cholesky_(matrix, scales_, least_eigenvalue, threads, width() / kTermsForEachRelation) {
    for (int j = 0; j < width(); ++j) {
      if (scales[j] == 0) relations.push_back({j, {}, 0});
    }
    for (int j : cholesky_.skipped()) left_out_.push_back(j), scales_[j] = 0;
    for (int j = 0; j < width(); ++j) {
      if (scales_[j] > 0) pivots.push_back(j);
    }
  }

  // Whether the pivots are well-conditioned and every other term is dependent on them.
  bool complete(const Yardsticks& yardsticks) {
    if (!cholesky_.well_conditioned()) return false;
    for (int term : left_out_) {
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

  // Cholesky skips the last term of a dependence. If that has a small part in it, as one dummy of
  // thousands has, the rest are still nearly dependent. These terms have the largest parts: they
  // are the pivots of an elimination on the null vectors, in the units of `scales`.
  std::vector<int> best_left_out(const std::vector<double>& scales) const {
    std::vector<int> best;
    if (std::ssize(left_out_) > width() / kTermsForEachRelation) return best;
    std::vector<std::vector<double>> nulls;
    for (int term : left_out_) {
      std::vector<double> v(width());
      for (int j = 0; j < width(); ++j) v[j] = matrix_(term, j).hi * scales[term] * scales_[j];
      cholesky_.forward(v);
      cholesky_.backward(v);
      v[term] = -1;
      for (std::size_t k = 0; k < nulls.size(); ++k) {
        const double multiple = v[best[k]] / nulls[k][best[k]];
        for (int j = 0; j < width(); ++j) v[j] -= multiple * nulls[k][j];
        v[best[k]] = 0;
      }
      const auto largest = std::ranges::max_element(v, {}, [](double x) { return std::abs(x); });
      best.push_back(static_cast<int>(largest - v.begin()));
      nulls.push_back(std::move(v));
      checkpoint(std::int64_t{2} * width() * width());
    }
    return best;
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
    if (!left_out_.empty() || !cholesky_.pays_to_invert(count)) return {};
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
  std::vector<int> left_out_;
  Cholesky cholesky_;
};

}  // namespace

std::unique_ptr<Factor> factor_quickly(const Symmetric& matrix, const Yardsticks& yardsticks,
                                       int threads, bool retry) {
  std::vector<double> scales(yardsticks.spread.size());
  double least_eigenvalue = kLeastEigenvalue;
  for (int j = 0; j < std::ssize(scales); ++j) {
    if (matrix(j, j).hi == 0) continue;
    scales[j] = 1 / yardsticks.spread[j];
    least_eigenvalue = std::max(least_eigenvalue, 10 * square(yardsticks.noise[j] * scales[j]));
  }
  const auto without = [&](std::vector<int> terms) {
    return std::make_unique<QuickFactor>(matrix, scales, std::move(terms), least_eigenvalue,
                                         threads);
  };
  auto factor = without({});
  if (factor->complete(yardsticks)) return factor;
  if (!retry || std::ssize(scales) < kSecondTryFrom) return nullptr;
  std::vector<int> best = factor->best_left_out(scales);
  if (best.empty()) return nullptr;
  factor = without(std::move(best));
  if (!factor->complete(yardsticks)) return nullptr;
  return factor;
}

}  // namespace gramian
