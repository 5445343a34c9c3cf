#include "gramian/robust/ties.hpp"

#include <numeric>
#include <set>

#include "gramian/robust/gaussian.hpp"

namespace gramian::robust {
namespace {

// Of the rows: with fewer on ties no scale collapses, and with more on one value the others may as
// well be gross errors as signal.
constexpr double kFewTied = 0.25, kMostTied = 0.8;
// In gaps between the tied values that a fit passes through. Rows that miss it by so much are no
// neighbours on a scale, but outliers of an exact fit whose rows repeat.
constexpr double kFarOff = 2.25;
// The same in thresholds, for a fit near a heap, whose neighbours may be many small steps away.
constexpr double kFarFromHeap = 4;
// In scales: the threshold is over 2 where the ties have not drawn it in. A heap is known to
// have done so, and gets less doubt.
constexpr double kCollapsed = 1.55, kDrawnIn = 2.2;

// The targets of a subsample's rows, or their fitted values, unweighted and about the centre.
struct TargetRows : Matrix {
  using Matrix::Matrix;

  std::span<const double> at(int i) const { return {(*this)[i], std::size_t(columns())}; }
};

double distance(std::span<const double> a, std::span<const double> b) {
  double norm = 0;
  for (std::size_t y = 0; y < a.size(); ++y) norm = std::hypot(norm, a[y] - b[y]);
  return norm;
}

// The subsample's own block holds them times the roots of the weights, which breaks their ties.
TargetRows read_targets(const Subsample& sample) {
  const Data targets{.rows = sample.data.rows, .x{}, .y = sample.data.y, .weights{}, .basis{}};
  const ExcerptBlock block(targets, sample.coordinates.centre.begin() + sample.coordinates.terms);
  TargetRows points(block.rows, targets.targets());
  for (int i = 0; i < points.rows(); ++i) {
    for (int y = 0; y < points.columns(); ++y) points[i][y] = block.column(1 + y)[i];
  }
  return points;
}

TargetRows fitted_values(const ExcerptBlock& block, const Hyperplane& plane) {
  TargetRows points(block.rows, plane.rows());
  AlignedVector weighted(block.padded_rows);
  for (int y = 0; y < plane.rows(); ++y) {
    combine_kernels().combine(block, 0, plane.columns(), plane[y], 1, nullptr, weighted.data());
    for (int i = 0; i < block.rows; ++i) points[i][y] = weighted[i] / block.column(0)[i];
  }
  return points;
}

// One row for each value that at least three rows, and one in a hundred, share.
std::vector<int> tied_values(const TargetRows& targets) {
  std::vector<int> order(targets.rows()), values;
  std::iota(order.begin(), order.end(), 0);
  const auto less = [&](int a, int b) {
    return std::ranges::lexicographical_compare(targets.at(a), targets.at(b));
  };
  std::ranges::sort(order, less);
  int run = 0;
  for (int k = 0; k < targets.rows(); ++k) {
    run = k > 0 && !less(order[k - 1], order[k]) ? run + 1 : 1;
    if (run == std::max(3, targets.rows() / 100)) values.push_back(order[k]);
  }
  return values;
}

// Infinite for a single value.
double least_gap(const TargetRows& targets, const std::set<int>& values) {
  double gap = kInfinity;
  for (const int a : values) {
    for (const int b : values) {
      if (a < b) gap = std::min(gap, distance(targets.at(a), targets.at(b)));
    }
  }
  return gap;
}

// Infinite for none: the rows off the ties may be too few to show in a subsample.
double median(std::vector<double> values) {
  return values.empty() ? kInfinity : select(values, std::ssize(values) / 2);
}

// Whether the inliers that have this one value are so many that they bend the fit towards it, even
// where it misses them, and narrow its scale.
bool is_heap(const TargetRows& targets, int value, std::span<const double> sizes,
             double threshold) {
  int count = 0;
  for (int i = 0; i < targets.rows(); ++i) {
    count += sizes[i] <= threshold && std::ranges::equal(targets.at(i), targets.at(value));
  }
  return count >= kFewTied * targets.rows();
}

}  // namespace

std::optional<double> scale_beyond_ties(Subsample& sample, const Hyperplane& plane,
                                        double threshold) {
  const TargetRows targets = read_targets(sample);
  const std::vector<int> values = tied_values(targets);
  if (values.empty()) return {};

  sample.rows().measure(plane);
  const std::span<const double> all(&sample.rows().sizes.values[0], targets.rows());
  const auto heap =
      std::ranges::find_if(values, [&](int k) { return is_heap(targets, k, all, threshold); });
  const bool heaped = heap != values.end();

  // A row is on a tie if it is an inlier, and its y is the heap or the tied value nearest the fit.
  const TargetRows fitted = fitted_values(sample.block, plane);
  std::set<int> passed;               // The tied values that such rows have.
  std::vector<double> sizes, misses;  // Of the other rows: with their weights, and without.
  for (int i = 0; i < targets.rows(); ++i) {
    const auto has = [&](int k) { return std::ranges::equal(targets.at(i), targets.at(k)); };
    const int nearest =
        std::ranges::min(values, {}, [&](int k) { return distance(targets.at(k), fitted.at(i)); });
    const int value = heaped && has(*heap) ? *heap : nearest;
    if (all[i] <= threshold && has(value)) {
      passed.insert(value);
    } else {
      sizes.push_back(all[i]);
      misses.push_back(all[i] / sample.block.column(0)[i]);
    }
  }
  const double tied = 1 - static_cast<double>(sizes.size()) / targets.rows();
  if (tied < kFewTied) return {};
  // The other rows' variance is pooled with the tied rows' 0, short of making outliers of them.
  const double others = median(sizes) / radius_holding(0.5, targets.columns());
  const double scale = others * std::sqrt(1 - std::min(tied, kMostTied));
  if (threshold >= (heaped ? kDrawnIn : kCollapsed) * scale) return {};
  if (passed.size() == 1 && tied > kMostTied) {
    throw std::invalid_argument(
        "no fit found: y has ties, with one value in about " +
        std::to_string(std::lround(100 * tied)) +
        "% of the rows, and a robust fit would call all the others outliers. If they are not, use "
        "an ordinary fit. If they are, use method \"ransac\" with a threshold");
  }
  const bool near_ties = median(misses) < kFarOff * least_gap(targets, passed);
  const bool near_heap = heaped && median(sizes) < kFarFromHeap * threshold;
  if (!near_ties && !near_heap) return {};
  return scale;
}

}  // namespace gramian::robust
