#include "gramian/robust/quick_step.hpp"

#include "gramian/numeric/cholesky.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/robust/loss.hpp"

namespace gramian::robust {
namespace {

constexpr int kTileRows = 256;
constexpr double kLeastEigenvalue = 1e-8;

}  // namespace

QuickStep::QuickStep(const Block& block, const Frame& frame)
    : block_(block),
      frame_(frame),
      pivot_(frame.pivot()),
      storage_(std::min<std::ptrdiff_t>(block.stride, kTileRows | kMaxLanes) * block.columns),
      products_(block.columns, product_kernels().fast),
      gram_(block.columns) {}

// Those of column 0, the terms about the pivot and the residuals. Returns the rows with weight.
double QuickStep::sum_products(const Plane& from, const double* weights) {
  const auto combine = combine_kernels().combine;
  const int width = from.columns();
  double rows = 0;
  products_.clear();
  for (int first = 0; first < block_.rows; first += kTileRows) {
    checkpoint(std::int64_t{kTileRows} * width * width / 8);
    const Tile part = block_.part(first, kTileRows);
    Tile tile = part;
    tile.values = storage_.data();
    tile.stride = std::ssize(storage_) / tile.columns;
    rows += loss_kernels().reweigh(part, weights + first, tile);
    for (int y = 0; y < from.rows(); ++y) {
      combine(tile, 0, width, from[y], -1, tile.column(width + y), tile.column(width + y));
    }
    for (int j = 1; j < width && !frame_.intercept; ++j) {
      combine(tile, 0, 1, &pivot_[j], -1, tile.column(j), tile.column(j));
    }
    products_.add(tile);
  }
  for (int j = 0; j < block_.columns; ++j) products_.read_row(j, gram_.row(j));
  return rows;
}

std::optional<Step> QuickStep::take(const Plane& from, const double* weights) {
  const double rows = sum_products(from, weights);
  const int width = from.columns();
  std::vector<double> scales(width), change(width);
  for (int j = !frame_.intercept; j < width; ++j) {
    const double squares = gram_(j, j).hi;
    if (!(squares < kInfinity)) return {};
    scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  const Cholesky factor(gram_, scales, kLeastEigenvalue, 1);
  if (!factor.well_conditioned()) return {};
  Plane to = from;
  double squares = 0;
  for (int y = 0; y < from.rows(); ++y) {
    for (int j = 0; j < width; ++j) change[j] = gram_(width + y, j).hi * scales[j];
    factor.forward(change);
    for (const double part : change) squares += square(part);
    factor.backward(change);
    for (int j = 0; j < width; ++j) {
      to[y][j] += change[j] * scales[j];
      to[y][0] -= change[j] * scales[j] * pivot_[j];
    }
  }
  const double move = std::sqrt(squares / rows);
  return move < kInfinity ? std::optional(Step{std::move(to), move}) : std::nullopt;
}

}  // namespace gramian::robust
