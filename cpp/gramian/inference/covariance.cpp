#include "gramian/inference/covariance.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"
#include "gramian/inference/jackknife.hpp"
#include "gramian/inference/outer_products.hpp"

namespace gramian {
namespace {

// The diagonal of R M R'.
std::vector<double> variances_of(const Middle& middle, const Bread& bread, int threads) {
  const Matrix& root = bread.root;
  const auto times_root = [&](const double* vector, int j) {
    return std::inner_product(vector, vector + root.columns(), root[j], 0.0);
  };
  const Matrix half = times_transpose(root, middle.shared, threads);
  std::vector<double> variances(root.rows());
  for (int j = 0; j < root.rows(); ++j) variances[j] = times_root(half[j], j);
  for (int level = 1; level < middle.by_level.rows(); ++level) {
    const int j = bread.base + level;
    const double gain = bread.gains[level];
    variances[j] += gain * (gain * middle.own(level) + 2 * times_root(middle.by_level[level], j));
  }
  return variances;
}

// For each parameter, whether the data gives it a variance.
std::vector<bool> has_variance(const Middle& blind, const Bread& bread, int threads) {
  std::vector<bool> known;
  for (const double size : bread.sizes) known.push_back(!std::isnan(size));
  if (blind.empty()) return known;
  std::vector<double> totals = weighted_squares(bread.root, std::vector(bread.root.columns(), 1.0));
  for (int level = 1; level < std::ssize(bread.gains); ++level) {
    totals[bread.base + level] += square(bread.gains[level]);
  }
  const std::vector<double> unseen = variances_of(blind, bread, threads);
  for (std::size_t j = 0; j < known.size(); ++j) {
    if (unseen[j] > kMostBlindShare * totals[j]) known[j] = false;
  }
  return known;
}

// The sum of the products of a target's scores, without levels or without lags.
Matrix products_of(const Sandwich& sums, int y) {
  const SandwichPlan& plan = sums.plan;
  if (plan.lags == 0) return sums.windows[y].products;
  WindowSummer summer(plan.width, plan.lags);
  summer.add_zeros(plan.lags);
  summer.add_sums(sums.windows[y]);
  summer.add_zeros(plan.lags);
  Matrix products = summer.finish().products;
  scale(products, 1 / (plan.lags + 1.0));
  return products;
}

Middle middle_by_level(const Sandwich& sums, int y, int threads) {
  const int shared = sums.plan.shared(), levels = sums.plan.levels;
  if (sums.plan.clustered()) {
    const Vectors scores = sums.cluster_scores(y);
    return {
        sum_outer_products(scores, nullptr, threads), sums.cells.by_level(y, levels, scores), {}};
  }
  const Matrix& products = sums.windows[y].products;
  if (sums.plan.lags == 0) return {block_of(products, 0, 0, shared, shared), sums.by_level[y], {}};
  const Matrix whole = plus_transpose(products);
  Middle middle{block_of(whole, 0, 0, shared, shared),
                block_of(whole, shared, 0, levels, shared + 1),
                block_of(whole, shared, shared, levels, levels)};
  for (int level = 0; level < levels; ++level) {
    middle.by_level[level][shared] = middle.among[level][level];
  }
  return middle;
}

// What one target's sums give.
struct TargetCovariance {
  Middle middle;
  Matrix inner;  // The covariance in the parameters' units; empty with levels.
  std::vector<double> variances;
  std::vector<double> terms;  // The size of what each variance is a sum of.
};

TargetCovariance target_by_level(const Sandwich& sums, const Bread& bread, int y, int threads) {
  TargetCovariance target{middle_by_level(sums, y, threads), {}, {}, {}};
  const Middle& middle = target.middle;
  target.variances = variances_of(middle, bread, threads);
  target.terms = weighted_squares(bread.root, diagonal_of(middle.shared));
  for (int level = 1; level < sums.plan.levels; ++level) {
    target.terms[bread.base + level] += square(bread.gains[level]) * middle.own(level);
  }
  return target;
}

// `moves` are the parameters as combinations of the score rows.
TargetCovariance plain_target(const Sandwich& sums, const Bread& bread, const Matrix& moves,
                              const Sandwich* in_parameters, int y, int threads) {
  const bool whitened = sums.plan.whitened;
  TargetCovariance target;
  if (sums.plan.clustered()) {
    const Vectors scores = sums.cluster_scores(y);
    target.middle.shared = sum_outer_products(scores, whitened ? nullptr : &bread.axes, threads);
    target.inner = sum_outer_products(scores, &moves, threads);
    target.terms = diagonal_of(target.inner);
  } else {
    const Matrix products = products_of(sums, y);
    target.middle.shared = whitened ? products : congruent(bread.axes, products, threads);
    target.inner =
        in_parameters ? products_of(*in_parameters, y) : congruent(moves, products, threads);
    target.terms = weighted_squares(moves, diagonal_of(products));
  }
  target.variances = diagonal_of(target.inner);
  return target;
}

// Whitening a sum of products spreads its rounding over the middle, whose least eigenvalue the
// joint tests rest on.
bool is_swamped(const SandwichPlan& plan, const Middle& middle, const Bread& bread, int threads) {
  constexpr double kHarmless = 1e3;
  if (plan.whitened || plan.clustered() || bread.inflation < kHarmless) return false;
  const double largest = std::ranges::max(diagonal_of(middle.shared));
  return !eigenvalues_exceed(middle.shared, 1e-8 * bread.inflation * largest,
                             nonzero_rows(bread.axes), threads);
}

// Keeps the cells or their products, whichever is the smaller.
void keep_cells(const Sandwich& sums, Covariance& covariance, int threads) {
  const SandwichPlan& plan = sums.plan;
  covariance.cells = sums.cells.first_sums(plan.targets);
  if (2.0 * std::ssize(sums.cells.levels) < square(plan.levels)) return;
  for (int y = 0; y < plan.targets; ++y) covariance.middles[y] = covariance.middle(y, threads);
  covariance.cells = {};
}

Finished finish_as(CovKind kind, const Sandwich& sums, const Bread& bread,
                   const Sandwich* in_parameters, int threads) {
  const SandwichPlan& plan = sums.plan;
  Finished finished;
  Covariance& covariance = finished.covariance;
  covariance.clusters = sums.cluster_count();
  covariance.blind = blind_so_far(sums);
  covariance.errors = Matrix(plan.targets, bread.root.rows());
  const Matrix moves =
      plan.whitened ? bread.root : times_transpose(bread.root, transposed(bread.axes), threads);

  std::vector<TargetCovariance> targets;
  for (int y = 0; y < plan.targets; ++y) {
    targets.push_back(plan.levels > 0
                          ? target_by_level(sums, bread, y, threads)
                          : plain_target(sums, bread, moves, in_parameters, y, threads));
  }
  if (kind == CovKind::cluster && !targets.empty()) {
    finished.doubt = search_blind(sums, targets[0].middle.shared, bread, covariance.blind, threads);
  }
  const std::vector<bool> known = has_variance(covariance.blind, bread, threads);

  for (int y = 0; y < plan.targets; ++y) {
    TargetCovariance& target = targets[y];
    Middle& middle = target.middle;
    for (int j = 0; j < bread.root.rows(); ++j) {
      const double error = std::sqrt(target.variances[j]) * bread.sizes[j] * bread.sigma[y];
      covariance.errors[y][j] = known[j] ? error : kNaN;
      finished.rough |= known[j] && target.variances[j] < kLeastRemainder * target.terms[j];
    }
    finished.rough |= is_swamped(plan, middle, bread, threads);
    covariance.middles.push_back(std::move(middle));
    if (plan.levels == 0)
      covariance.correlations.push_back(correlations_of(std::move(target.inner)));
  }
  if (plan.clustered() && plan.levels > 0) keep_cells(sums, covariance, threads);
  return finished;
}

}  // namespace

Middle Covariance::middle(int y, int threads) const {
  Middle whole = middles[y];
  if (!cells.levels.empty()) whole.among = cells.products(y, whole.by_level.rows(), threads);
  return whole;
}

Finished finish(const Sandwich& sums, const Bread& bread, const Sandwich* in_parameters,
                int threads) {
  const CovKind kind = sums.plan.kind;
  if (!sums.plan.clustered() && sums.windows.empty()) {
    throw std::invalid_argument("the data had no rows when it was read again");
  }
  if (kind != CovKind::CR3) return finish_as(kind, sums, bread, in_parameters, threads);
  return finish_as(kind, leave_clusters_out(sums, threads), bread, nullptr, threads);
}

}  // namespace gramian
