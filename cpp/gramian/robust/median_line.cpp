#include "gramian/robust/median_line.hpp"

#include <algorithm>

#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {
namespace {

struct Strip {
  double width = kInfinity, middle = 0;
};

// The shortest interval that holds h of the sorted values.
Strip narrowest(const std::vector<double>& sorted, int h) {
  Strip best;
  for (std::size_t i = 0; i + h <= sorted.size(); ++i) {
    const double width = sorted[i + h - 1] - sorted[i];
    if (width < best.width) best = {width, sorted[i] + width / 2};
  }
  return best;
}

}  // namespace

// The best line is parallel to one through two of the points (Steele and Steiger, 1986). From one
// such slope to the next the residuals' order barely changes, so an insertion sort restores it.
Plane least_median_line(const Block& block, int h) {
  std::vector<std::pair<double, double>> points;
  std::vector<double> slopes{0}, residuals(block.rows);
  for (int i = 0; i < block.rows; ++i) {
    const double x = block.column(1)[i], y = block.column(2)[i];
    for (const auto& [other_x, other_y] : points) {
      const double slope = (y - other_y) / (x - other_x);
      if (std::isfinite(slope)) slopes.push_back(slope);
    }
    points.emplace_back(x, y);
  }
  std::ranges::sort(slopes);
  slopes.erase(std::unique(slopes.begin(), slopes.end()), slopes.end());
  Plane line(1, 2);
  double least = kInfinity;
  for (const double slope : slopes) {
    checkpoint(10 * block.rows);
    for (int i = 0; i < block.rows; ++i) {
      residuals[i] = points[i].second - slope * points[i].first;
      for (int k = i; k > 0 && residuals[k] < residuals[k - 1]; --k) {
        std::swap(residuals[k], residuals[k - 1]);
        std::swap(points[k], points[k - 1]);
      }
    }
    if (const Strip strip = narrowest(residuals, h); strip.width < least) {
      least = strip.width;
      line[0][0] = strip.middle;
      line[0][1] = slope;
    }
  }
  return line;
}

}  // namespace gramian::robust
