#include <utility>

#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {
namespace {

// A row that is huge in several columns makes their scales far too large for any move that leaves
// it alone. This is the fall in loss that a gradient promises without each column's largest entry.
double hidden_fall(const Objective& objective, const Vector& gradient) {
  const Scales& seen = objective.seen;
  double fall = 0;
  for (int j = 0; j < seen.terms(); ++j) {
    if (seen.entries[j] < 6) continue;
    const double scale = objective.metric()[j] / seen.weight;
    const double of_others = std::max(1 - seen.peak[j] * scale * seen.peak[j], 1e-12);
    fall += gradient[j] * scale * gradient[j] / of_others;
  }
  return fall;
}

// Rows of very unlike sizes take several steps for each column. That is worth some seconds or a
// thousand steps, if the rows are enough to determine the columns.
double most_steps(const Objective& objective) {
  constexpr double kFew = 60;
  const RowPasses& rows = objective.rows;
  const auto columns = std::ranges::count_if(objective.metric(), [](double m) { return m > 0; });
  if (rows.count <= columns) return kFew;
  const double step_cost = rows.row_cost * static_cast<double>(rows.count) + 5.0 * rows.terms;
  return kFew + std::min(20.0 * static_cast<double>(columns), std::max(4e9 / step_cost, 1000.0));
}

}  // namespace

double minimise(const Objective& objective, const Vector& stiffness, Slope here, Vector& coef) {
  const int terms = objective.rows.terms;
  const double per_weight = 1 / objective.seen.weight, exact = 1e-20 * objective.flat_loss();
  const double limit = most_steps(objective);
  Vector aim(terms), move = zeros(terms), losses{here.loss};
  double last_steepness = kInfinity;
  while (static_cast<double>(losses.size()) <= limit && here.loss > exact) {
    for (int j = 0; j < terms; ++j)
      aim[j] = objective.metric()[j] * (per_weight * here.gradient[j]);
    const double steepness = dot(aim, here.gradient);
    if (steepness <= 1e-20 * here.loss) break;
    const double momentum = steepness / std::exchange(last_steepness, steepness);
    for (int j = 0; j < terms; ++j) move[j] = momentum * move[j] - aim[j];
    Slope bend = objective.sums(move, false);
    for (int j = 0; j < terms; ++j) bend.gradient[j] += stiffness[j] * move[j];
    const double length = steepness / dot(move, bend.gradient);
    if (!(length > 0 && length < kInfinity)) break;
    add_multiple(move.data(), length, coef);
    add_multiple(bend.gradient.data(), length, here.gradient);
    losses.push_back(here.loss -= length * steepness);
    // A few idle steps prove nothing, as each huge row may take one. So half of them must be idle.
    const bool is_idle = losses.size() > 3 && losses[(losses.size() - 1) / 2] < 1.02 * here.loss;
    if (is_idle && hidden_fall(objective, here.gradient) < 1e-3 * here.loss) break;
  }
  return std::max(here.loss, 0.0);
}

}  // namespace gramian::sgd
