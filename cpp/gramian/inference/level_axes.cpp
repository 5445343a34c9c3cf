#include "gramian/inference/level_axes.hpp"

#include <algorithm>
#include <utility>

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

// A level with less than this share of the weight has only the rounding of the others' sum.
constexpr double kLeastShare = 1e-24;

// The terms that a tile has, split into their means by level and the variation within the levels.
// The one dummy among them counts as zeros.
struct Split {
  Split(const Moments& moments, int first, int count, bool intercept);

  std::vector<int> terms;
  WideArray centre, weights;
  std::vector<WideArray> means;  // About the centre.
  Symmetric within;
  WideArray left_at_centre;  // What is left of the mean row, once the levels' means are out.
};

Split::Split(const Moments& moments, int first, int count, bool intercept) : weights(1 + count) {
  for (int j = 0; j < moments.terms; ++j) {
    if (j <= first || j >= first + count) terms.push_back(j);
  }
  const int size = static_cast<int>(terms.size());
  centre = left_at_centre = WideArray(size);
  within = Symmetric(size);
  means.assign(1 + count, WideArray(size));
  for (int j = 0; j < size; ++j) {
    if (j == first) continue;
    centre.set(j, moments.mean[terms[j]]);
    for (int k = 0; k <= j; ++k) {
      if (k != first) within.set(j, k, moments.cross(terms[j], terms[k]));
    }
    // A dummy's centred products are its level's sums.
    for (int d = 0; d < count; ++d) means[1 + d].set(j, moments.cross(first + d, terms[j]));
    checkpoint(20 * (size + count));
  }
  Wide rest = moments.weight;
  for (int d = 0; d < count; ++d) {
    weights.set(1 + d, moments.weight * moments.mean[first + d]);
    rest -= weights[1 + d];
    add_scaled(means[0].begin(), Wide{-1}, means[1 + d].begin(), size);
  }
  if (rest.hi > kLeastShare * moments.weight.hi) weights.set(0, rest);
  for (int level = 0; level <= count; ++level) {
    const WideArray sums = std::exchange(means[level], WideArray(size));
    if (weights[level].hi == 0) continue;
    add_scaled(means[level].begin(), Wide{1} / weights[level], sums.begin(), size);
    within.add_outer(Wide{-1}, sums.begin(), means[level].begin());
    checkpoint(10 * size * size);
  }
  if (intercept) return;
  WideArray plain = std::exchange(means[0], WideArray(size));
  add_scaled(plain.begin(), Wide{1}, centre.begin(), size);
  add_scaled(means[0].begin(), Wide{-1}, centre.begin(), size);
  within.add_outer(weights[0], plain.begin(), plain.begin());
  add_scaled(left_at_centre.begin(), weights[0] / moments.weight, plain.begin(), size);
}

std::unique_ptr<Factor> factor_within(const Moments& moments, const Split& split, int rank) {
  Yardsticks yardsticks;
  for (int j = 0; j < split.within.order(); ++j) {
    const int term = split.terms[j];
    const double spread = std::sqrt(std::max(moments.cross(term, term).hi, split.within(j, j).hi));
    yardsticks.spread.push_back(spread);
    yardsticks.noise.push_back(moments.noise(term) + std::sqrt(System::kFloor) * spread);
  }
  return factor_carefully(split.within, yardsticks, rank);
}

}  // namespace

LevelAxes::LevelAxes(const Solution& solution, const Dummies& omitted)
    : first(omitted.first - 1), count(omitted.count + 1) {
  const Moments& moments = *solution.moments;
  if (first < 0 || count < 1 || count > moments.terms - first || solution.basis) {
    throw std::invalid_argument("no such dummies");
  }
  const bool intercept = solution.options.intercept;
  const Split split(moments, first, count, intercept);
  const int size = split.within.order(), rank = solution.rank - count - intercept;
  for (int level = !intercept; level <= count; ++level) {
    if (!(split.weights[level].hi > 0)) return;
  }
  if (rank < 0) return;
  const auto factor = factor_within(moments, split, rank);
  if (factor->width() != rank) return;
  complete = true;

  const auto gain = [&](int level) { return 1 / std::sqrt(split.weights[level].hi); };
  const double base_gain = intercept ? gain(0) : 0;
  means = Matrix(1 + count, 1 + size);
  root = Matrix(1 + moments.terms, 1 + rank);
  // The coefficient that is a level's height above the point `from`, at the same terms.
  const auto set_height = [&](const WideArray& mean, const WideArray& from, double* row) {
    WideArray gap = from;
    add_scaled(gap.begin(), Wide{-1}, mean.begin(), size);
    factor->whiten(gap.begin(), row + 1);
  };
  for (int level = 0; level <= count; ++level) {
    means[level][0] = level > 0;
    std::copy_n(split.means[level].begin().hi, size, means[level] + 1);
    gains.push_back(level > 0 ? gain(level) : 0);
    if (level == 0) continue;
    root[first + level][0] = -base_gain;
    set_height(split.means[level], split.means[0], root[first + level]);
  }
  WideArray origin(size);
  add_scaled(origin.begin(), Wide{-1}, split.centre.begin(), size);
  root[0][0] = base_gain;
  set_height(split.means[0], origin, root[0]);

  Matrix units(size, rank);
  if (rank > 0) factor->whiten_units(units[0], rank);
  axes = Matrix(2 + rank, 1 + size);
  axes[0][0] = base_gain;
  for (int j = 0; j < size; ++j) {
    for (int k = 0; k < rank && j != first; ++k) {
      axes[1 + k][1 + j] = root[1 + split.terms[j]][1 + k] = units[j][k];
    }
  }
  mean_row_.resize(1 + rank);
  mean_row_[0] = base_gain * (split.weights[0] / moments.weight).hi;
  factor->whiten(split.left_at_centre.begin(), mean_row_.data() + 1);
}

Matrix LevelAxes::whitener(const Moments& moments) const {
  if (!complete) throw std::invalid_argument("the levels have another rank");
  Matrix rows(root.rows(), shared() + count);
  for (int j = 0; j < root.rows(); ++j) {
    std::copy_n(j == 0 ? mean_row_.data() : root[j], shared(), rows[j]);
  }
  for (int d = 0; d < count; ++d) {
    rows[1 + first + d][shared() + d] = gains[1 + d];
    rows[0][shared() + d] = gains[1 + d] * moments.mean[first + d].hi;
  }
  return rows;
}

}  // namespace gramian
