#include "gramian/robust/minimax.hpp"

#include <numeric>

#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {
namespace {

constexpr double kReach = 20;  // The most that an effect changes in one step, in edges.

// The dual simplex method for: least t such that |r_i - a_i . d| <= t and |d_j| <= kReach. A row of
// `rows` is (a_i, r_i). The first basis is d = -kReach, t = 0; the box also holds d in directions
// that the rows leave free. Returns (d, t).
std::vector<double> solve_minimax(const Matrix& rows, int count) {
  const int t = rows.columns() - 1;
  std::vector<double> point(t + 1, -kReach), normal(t + 1), rates(t + 1);
  point[t] = 0;
  Matrix edges(t + 1, t + 1);  // Row k loosens constraint k of the basis, and keeps the others.
  for (int k = 0; k <= t; ++k) edges[k][k] = 1;
  for (int pivot = 0; pivot < 20 * (t + 1); ++pivot) {
    checkpoint(std::int64_t{count + t} * t);
    double worst = 1e-12;
    for (int i = 0; i < count; ++i) {
      const double miss = rows[i][t] - std::inner_product(rows[i], rows[i] + t, point.begin(), 0.0);
      if (!(std::abs(miss) - point[t] > worst)) continue;
      worst = std::abs(miss) - point[t];
      for (int j = 0; j < t; ++j) normal[j] = miss > 0 ? rows[i][j] : -rows[i][j];
      normal[t] = 1;
    }
    for (int j = 0; j < t; ++j) {
      if (!(std::abs(point[j]) - kReach > worst)) continue;
      worst = std::abs(point[j]) - kReach;
      std::ranges::fill(normal, 0.0);
      normal[j] = point[j] > 0 ? -1 : 1;
    }
    int leaving = -1;
    const auto cost = [&](int k) { return std::pair(edges[k][t] / rates[k], -rates[k]); };
    for (int k = 0; k <= t && worst > 1e-12; ++k) {
      rates[k] = std::inner_product(normal.begin(), normal.end(), edges[k], 0.0);
      if (rates[k] > 1e-9 && (leaving < 0 || cost(k) < cost(leaving))) leaving = k;
    }
    if (leaving < 0) break;
    for (int j = 0; j <= t; ++j) {
      const double along = edges[leaving][j] /= rates[leaving];
      point[j] += worst * along;
      for (int k = 0; k <= t; ++k) edges[k][j] -= k == leaving ? 0 : rates[k] * along;
    }
  }
  return point;
}

}  // namespace

Plane minimax_step(const Block& block, const Frame& frame, Plane plane, double edge) {
  const int width = 1 + frame.terms;
  // Without an intercept the plane pivots about the origin, and its level follows its slopes.
  const std::vector<double> pivot = frame.intercept ? std::vector<double>(width) : frame.origin();
  std::vector<double> residuals(block.padded_rows);
  combine_kernels().combine(block, 0, width, plane[0], -1, block.column(width), residuals.data());
  Matrix rows(block.rows, width + 1);
  int count = 0;
  for (int i = 0; i < block.rows; ++i) {
    if (!(std::abs(residuals[i]) <= edge * (1 + 1e-9))) continue;
    for (int j = 0; j < width; ++j) {
      const double value = block.column(j)[i] - pivot[j] * block.column(0)[i];
      rows[count][j] = value / (frame.unit[j] * frame.root);
    }
    rows[count++][width] = residuals[i] / edge;
  }
  const std::vector<double> step = solve_minimax(rows, count);
  for (int j = !frame.intercept; j < width; ++j) {
    const double change = step[j] * edge / (frame.unit[j] * frame.root);
    plane[0][j] += change;
    plane[0][0] -= pivot[j] * change;
  }
  return plane;
}

}  // namespace gramian::robust
