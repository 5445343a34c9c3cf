#include "gramian/robust/median_line.hpp"

#include <algorithm>

namespace gramian::robust {
namespace {

// The points in the order of their residuals, as the slope rises from minus infinity. Neighbours
// swap only to put x in descending order, so each pair swaps once whatever the rounding.
class SlopeSweep {
 public:
  explicit SlopeSweep(const ExcerptBlock& block)
      : rows_(block.rows), soonest_(2 * rows_, {kInfinity, 0}) {
    for (int i = 0; i < rows_; ++i) points_.emplace_back(block.column(1)[i], block.column(2)[i]);
    std::ranges::sort(points_);
    for (int k = 0; k < rows_; ++k) schedule(k);
  }

  double residual(int k, double slope) const {
    return points_[k].second - slope * points_[k].first;
  }

  // The point at `place` and the next change places at `slope`.
  struct Swap {
    double slope;
    int place;
  };
  Swap next() const { return soonest_[1]; }

  void advance() {
    const int k = next().place;
    std::swap(points_[k], points_[k + 1]);
    for (int near = std::max(k - 1, 0); near <= k + 1; ++near) schedule(near);
  }

 private:
  void schedule(int k) {
    const auto [x, y] = points_[k];
    const auto [next_x, next_y] = points_[std::min(k + 1, rows_ - 1)];
    double slope = x < next_x ? (next_y - y) / (next_x - x) : kInfinity;
    for (int node = rows_ + k, place = k; node > 0; node /= 2) {
      soonest_[node] = {slope, place};
      const Swap rival = soonest_[node ^ 1];
      place += (rival.slope < slope) * (rival.place - place);
      slope = std::min(slope, rival.slope);
    }
  }

  const int rows_;
  std::vector<std::pair<double, double>> points_;
  std::vector<Swap> soonest_;  // A tournament tree, with a leaf for each place.
};

}  // namespace

// The width of the strip over h consecutive places is linear in the slope until one of its two ends
// swaps, so it is least at such a swap.
Hyperplane least_median_line(const ExcerptBlock& block, int h) {
  SlopeSweep sweep(block);
  Hyperplane line(1, 2);
  double least = kInfinity;
  const auto consider = [&](int first, double slope) {
    if (first < 0 || first + h > block.rows) return;
    double low = sweep.residual(first, slope), high = sweep.residual(first + h - 1, slope);
    if (!(high - low < least)) return;
    // Rounding may have misplaced a point, and a gross outlier by far.
    for (int k = first; k < first + h; ++k) {
      low = std::min(low, sweep.residual(k, slope));
      high = std::max(high, sweep.residual(k, slope));
    }
    if (!(high - low < least)) return;
    least = high - low;
    line[0][0] = low + least / 2;
    line[0][1] = slope;
  };
  // If x is constant, there are no swaps.
  for (int first = 0; first < block.rows && sweep.next().slope == kInfinity; ++first)
    consider(first, 0);
  for (; sweep.next().slope < kInfinity; sweep.advance()) {
    checkpoint(100);
    const auto [slope, k] = sweep.next();
    for (const int first : {k, k + 1, k + 1 - h, k + 2 - h}) consider(first, slope);
  }
  return line;
}

}  // namespace gramian::robust
