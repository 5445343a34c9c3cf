#include <algorithm>
#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/power_iteration.hpp"
#include "gramian/solve/factor.hpp"

namespace gramian {
namespace {

class CarefulFactor final : public Factor {
 public:
  CarefulFactor(const Symmetric& matrix, const Yardsticks& yardsticks, int max_rank)
      : terms_(static_cast<int>(yardsticks.spread.size())),
        max_rank_(std::min(max_rank, terms_)),
        lower_(std::ptrdiff_t{terms_} * max_rank_),
        reciprocals_(max_rank_) {
    pivots.reserve(max_rank_);
    const double least_pivot = eliminate(matrix, yardsticks);
    if (least_pivot < 1e-10) ill_conditioned = condition(matrix, yardsticks) > 0.9e9;
  }

  WideArray solve(WideIn b) const override {
    WideArray packed = forward(b, 0), x(terms_);
    backward(packed);
    for (int k = 0; k < width(); ++k) x.set(pivots[k], packed[k]);
    return x;
  }

  void whiten(WideIn v, double* out) const override {
    std::copy_n(forward(v, 0).begin().hi, width(), out);
  }

  void whiten_units(double* out, std::ptrdiff_t stride) const override {
    WideArray unit(terms_);
    for (int k = 0; k < width(); ++k) {
      unit.set(pivots[k], Wide{1});
      std::copy_n(forward(unit.begin(), k).begin().hi, width(), out + pivots[k] * stride);
      unit.set(pivots[k], {});
    }
  }

  int width() const override { return static_cast<int>(pivots.size()); }

 private:
  WideIn row(int term) const { return lower_.begin() + std::ptrdiff_t{term} * max_rank_; }

  // Each step takes the term that is least explained so far, relative to its own spread, so that
  // units play no part. Returns the least such fraction among the pivots.
  double eliminate(const Symmetric& matrix, const Yardsticks& yardsticks) {
    WideArray left(terms_);
    std::vector<int> open(terms_);
    std::iota(open.begin(), open.end(), 0);
    double worst_noise = 0, least_pivot = 1;
    for (int j : open) left.set(j, matrix(j, j));
    const auto fraction = [&](int j) {
      return left[j].hi > 0 ? left[j].hi / square(yardsticks.spread[j]) : 0;
    };
    while (!open.empty()) {
      const int rank = width();
      const auto chosen =
          rank < max_rank_ ? std::ranges::max_element(open, {}, fraction) : open.end() - 1;
      const int term = *chosen;
      open.erase(chosen);
      checkpoint(20 * std::ssize(open) * (rank + 1));
      const double noise =
          std::max(worst_noise, square(yardsticks.noise[term] / yardsticks.spread[term]));
      if (rank == max_rank_ || !(fraction(term) > 1e4 * (rank + 1) * noise)) {
        Relation relation = relate(term, yardsticks);
        if (rank == max_rank_ || left[term].hi <= square(relation.tolerance)) {
          relations.push_back(std::move(relation));
          continue;
        }
      }
      worst_noise = noise;
      least_pivot = std::min(least_pivot, fraction(term));
      pivots.push_back(term);
      const Wide reciprocal = Wide{1} / square_root(left[term]);
      reciprocals_.set(rank, reciprocal);
      for (int j : open) {
        const Wide entry = (matrix(j, term) - dot(row(j), row(term), rank)) * reciprocal;
        lower_.set(std::ptrdiff_t{j} * max_rank_ + rank, entry);
        left.set(j, left[j] - entry * entry);
      }
    }
    return least_pivot;
  }

  // The term's regression on the pivots so far.
  Relation relate(int term, const Yardsticks& yardsticks) const {
    WideArray coefficients(width());
    for (int k = 0; k < width(); ++k) coefficients.set(k, row(term)[k]);
    backward(coefficients);
    return relation_of(term, std::move(coefficients), yardsticks);
  }

  // L^-1 b in the pivots' order, for a b that is zero before pivot number `first`.
  WideArray forward(WideIn b, int first) const {
    WideArray z(width());
    for (int k = first; k < width(); ++k) {
      const Wide known = dot(row(pivots[k]) + first, z.begin() + first, k - first);
      z.set(k, (b[pivots[k]] - known) * reciprocals_[k]);
    }
    checkpoint(std::int64_t{10} * width() * width());
    return z;
  }

  void backward(WideArray& z) const {
    for (auto k = z.size() - 1; k >= 0; --k) {
      z.set(k, z[k] * reciprocals_[k]);
      add_scaled(z.begin(), -z[k], row(pivots[k]), k);
    }
    checkpoint(10 * z.size() * z.size());
  }

  // Of the pivots, scaled to unit spread.
  double condition(const Symmetric& matrix, const Yardsticks& yardsticks) const {
    const auto norm = [&](int power, auto apply) {
      return largest_eigenvalue(width(), [&](std::span<double> v) {
        const auto scale = [&](int k) { return std::pow(yardsticks.spread[pivots[k]], power); };
        WideArray spread_out(terms_);
        for (int k = 0; k < width(); ++k) spread_out.set(pivots[k], {v[k] * scale(k)});
        const WideArray image = apply(spread_out);
        for (int k = 0; k < width(); ++k) v[k] = image[pivots[k]].hi * scale(k);
      });
    };
    return std::sqrt(norm(-1, [&](const WideArray& v) { return matrix.times(v); }) *
                     norm(1, [&](const WideArray& v) { return solve(v.begin()); }));
  }

  int terms_, max_rank_;
  WideArray lower_;        // A row for each term, a column for each pivot.
  WideArray reciprocals_;  // Of L's diagonal.
};

}  // namespace

std::unique_ptr<Factor> factor_carefully(const Symmetric& matrix, const Yardsticks& yardsticks,
                                         int max_rank) {
  return std::make_unique<CarefulFactor>(matrix, yardsticks, max_rank);
}

}  // namespace gramian
