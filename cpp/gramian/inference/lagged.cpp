#include "gramian/inference/lagged.hpp"

#include "gramian/inference/algebra.hpp"

namespace gramian {

std::vector<Matrix> lagged_products(const Sandwich& sums, std::span<const std::int64_t> steps,
                                    int lags) {
  const SandwichPlan& plan = sums.plan;
  if (plan.kind != CovKind::cluster || !plan.whitened || plan.levels > 0 || lags < 0 ||
      std::ssize(steps) != sums.cluster_count()) {
    throw std::invalid_argument("sums of another shape");
  }
  std::vector<Matrix> middles;
  for (int y = 0; y < plan.targets; ++y) {
    const Vectors scores = sums.cluster_scores(y);
    if (lags == 0) {
      middles.push_back(sum_outer_products(scores, nullptr, 1));
      continue;
    }
    WindowSummer summer(plan.width, lags);
    auto step = steps.begin();
    for (std::int64_t place = 0; place < scores.count; ++place) {
      if (sums.clusters[place] < 0) continue;
      summer.add_zeros(static_cast<int>(std::min<std::int64_t>(*step++ - 1, lags)));
      summer.push(scores[place], 1);
    }
    summer.add_zeros(lags);
    scale(middles.emplace_back(summer.finish().products), 1 / (lags + 1.0));
  }
  return middles;
}

}  // namespace gramian
