#include "gramian/robust/minimax.hpp"

#include <algorithm>

#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {
namespace {

constexpr double kReach = 20;  // The most that an effect changes in one step, in edges.

// The dual simplex method for: least t such that |r_i - a_i . d| <= t and |d_j| <= kReach. A row of
// `rows` is (a_i, r_i). The first basis is d = -kReach, t = 0; the box also holds d in directions
// that the rows leave free. Returns (d, t).
std::vector<double> solve_minimax(const Tile& rows) {
  const int t = rows.columns - 1;
  std::vector<double> point(t + 1, -kReach), normal(t + 1), misses(rows.padded_rows);
  point[t] = 0;
  // Row k loosens constraint k of the basis, and keeps the others.
  const int padded = round_up(t + 1, kMaxLanes);
  std::vector<double> storage(padded * (t + 1)), rates(padded);
  const Tile edges{storage.data(), nullptr, padded, t + 1, t + 1, padded, {}};
  for (int k = 0; k <= t; ++k) edges.column(k)[k] = 1;
  const auto combine = combine_kernels().combine;
  for (int pivot = 0; pivot < 20 * (t + 1); ++pivot) {
    checkpoint(std::int64_t{rows.rows + t} * t);
    combine(rows, 0, t, point.data(), -1, rows.column(t), misses.data());
    int far = 0;
    double worst = 0;
    for (int i = 0; i < rows.rows; ++i) {
      far = std::abs(misses[i]) > worst ? i : far;
      worst = std::max(worst, std::abs(misses[i]));
    }
    worst -= point[t];
    for (int j = 0; j < t; ++j) normal[j] = std::copysign(1, misses[far]) * rows.column(j)[far];
    normal[t] = 1;
    for (int j = 0; j < t; ++j) {
      if (!(std::abs(point[j]) - kReach > worst)) continue;
      worst = std::abs(point[j]) - kReach;
      std::ranges::fill(normal, 0.0);
      normal[j] = point[j] > 0 ? -1 : 1;
    }
    if (!(worst > 1e-12)) break;
    combine(edges, 0, t + 1, normal.data(), 1, nullptr, rates.data());
    int leaving = -1;
    const auto cost = [&](int k) { return std::pair(edges.column(t)[k] / rates[k], -rates[k]); };
    for (int k = 0; k <= t; ++k) {
      if (rates[k] > 1e-9 && (leaving < 0 || cost(k) < cost(leaving))) leaving = k;
    }
    if (leaving < 0) break;
    for (int j = 0; j <= t; ++j) {
      double* const column = edges.column(j);
      const double along = column[leaving] / rates[leaving];
      point[j] += worst * along;
      for (int k = 0; k < padded; ++k) column[k] -= rates[k] * along;
      column[leaving] = along;
    }
  }
  return point;
}

}  // namespace

Plane minimax_step(const Block& block, const Frame& frame, Plane plane, double edge) {
  const int width = 1 + frame.terms;
  const std::vector<double> pivot = frame.pivot();
  std::vector<double> residuals(block.padded_rows);
  combine_kernels().combine(block, 0, width, plane[0], -1, block.column(width), residuals.data());
  std::vector<double> storage(block.stride * block.columns);
  Tile rows = block;
  rows.values = storage.data();
  rows.rows = 0;
  for (int i = 0; i < block.rows; ++i) {
    if (!(std::abs(residuals[i]) <= edge * (1 + 1e-9))) continue;
    for (int j = 0; j < width; ++j) {
      const double value = block.column(j)[i] - pivot[j] * block.column(0)[i];
      rows.column(j)[rows.rows] = value / (frame.unit[j] * frame.root);
    }
    rows.column(width)[rows.rows++] = residuals[i] / edge;
  }
  rows.padded_rows = round_up(std::max(rows.rows, 1), kMaxLanes);
  const std::vector<double> step = solve_minimax(rows);
  for (int j = !frame.intercept; j < width; ++j) {
    const double change = step[j] * edge / (frame.unit[j] * frame.root);
    plane[0][j] += change;
    plane[0][0] -= pivot[j] * change;
  }
  return plane;
}

}  // namespace gramian::robust
