#include "gramian/moments/refine.hpp"

#include "gramian/input/scan.hpp"

namespace gramian {
namespace {

// For each target, the sums of its residuals' products with the tile's columns up to its own.
std::vector<WideArray> sum_residuals(const Data& data, const Matrix& slopes, WideIn centre,
                                     int threads) {
  const int terms = data.terms(), targets = data.targets();
  const std::vector<WideArray> zeros(targets, WideArray(1 + data.variables() + kMaxLanes));
  const RefineKernels& kernels = refine_kernels();
  const auto sum = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    std::vector<WideArray> sums = zeros;
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t) {
      for (int y = 0; y < targets; ++y) {
        kernels.take_residuals(tile, terms, slopes[y], 1 + terms + y);
        kernels.add_products(tile, 1 + terms + y, sums[y].begin());
      }
    });
    return sums;
  };
  std::vector<WideArray> totals = zeros;
  Scan(data, centre, 0.4 * terms * (1 + targets), threads, 2000, Precision::careful)
      .reduce(sum, [&](const std::vector<WideArray>& sums) {
        for (int y = 0; y < targets; ++y)
          add_scaled(totals[y].begin(), Wide{1}, sums[y].begin(), sums[y].size());
      });
  return totals;
}

}  // namespace

// With y = r + X b about the terms' means: X'y = X'r + X'X b, and for two targets
// y1'y2 = r1'r2 + b1'X'r2 + b2'X'y1. X'X keeps its error, which now cancels in the residuals.
void refine_targets(const Data& data, const Matrix& slopes, int threads, Moments& moments) {
  const int terms = moments.terms;
  const std::vector<WideArray> sums = sum_residuals(data, slopes, moments.mean.begin(), threads);
  std::vector<WideArray> b(moments.targets, WideArray(terms));
  for (int y = 0; y < moments.targets; ++y) {
    std::copy_n(slopes[y], terms, b[y].begin().hi);
    const WideOut row = moments.cross.row(terms + y);
    const WideArray explained = moments.cross.times(b[y]);
    for (int j = 0; j < terms; ++j) row.set(j, sums[y][1 + j] + explained[j]);
    const Wide mean_residual = sums[y][0] / moments.weight;
    moments.mean.set(terms + y, moments.mean[terms + y] + mean_residual);
    for (int other = 0; other <= y; ++other) {
      const Wide residuals = sums[y][1 + terms + other] - mean_residual * sums[other][0];
      row.set(terms + other, residuals + dot(b[y].begin(), sums[other].begin() + 1, terms) +
                                 dot(b[other].begin(), row, terms));
    }
  }
  moments.careful = true;
}

}  // namespace gramian
