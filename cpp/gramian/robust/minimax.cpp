#include "gramian/robust/minimax.hpp"

#include <algorithm>

#include "gramian/robust/simplex.hpp"

namespace gramian::robust {

double minimax_step(const ExcerptBlock& block, const Coordinates& coordinates, Hyperplane& plane,
                    double edge) {
  constexpr double kReach = 20;  // The most that an effect changes in one step, in edges.
  const int width = 1 + coordinates.terms;
  const std::vector<double> pivot = coordinates.pivot();
  AlignedVector residuals(block.padded_rows);
  combine_kernels().combine(block, 0, width, plane[0], -1, block.column(width), residuals.data());
  std::vector<int> inside(block.rows);
  Tile rows = block;
  rows.rows = 0;
  for (int i = 0; i < block.rows; ++i) {
    inside[rows.rows] = i;
    rows.rows += std::abs(residuals[i]) <= edge * (1 + 1e-9);
  }
  rows.stride = rows.padded_rows = round_up(std::max(rows.rows, 1), kMaxLanes);
  AlignedVector storage(rows.stride * rows.columns);
  rows.values = storage.data();
  for (int j = 0; j < width; ++j) {
    const double gain = 1 / (coordinates.unit[j] * coordinates.root);
    for (int k = 0; k < rows.rows; ++k) {
      const int i = inside[k];
      rows.column(j)[k] = (block.column(j)[i] - pivot[j] * block.column(0)[i]) * gain;
    }
  }
  for (int k = 0; k < rows.rows; ++k) rows.column(width)[k] = residuals[inside[k]] / edge;

  const std::size_t padded = round_up(rows.columns, kMaxLanes);
  AlignedVector step(padded * (padded + 3) + rows.padded_rows);
  simplex_kernels().minimax(rows, kReach, step.data());
  for (int j = !coordinates.intercept; j < width; ++j) {
    const double change = step[j] * edge / (coordinates.unit[j] * coordinates.root);
    plane[0][j] += change;
    plane[0][0] -= pivot[j] * change;
  }
  return step[width] * edge;
}

}  // namespace gramian::robust
