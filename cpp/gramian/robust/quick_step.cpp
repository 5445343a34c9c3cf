#include "gramian/robust/quick_step.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/robust/loss.hpp"

namespace gramian::robust {
namespace {

constexpr int kTileRows = 256;
constexpr double kLeastEigenvalue = 1e-8;

}  // namespace

QuickStep::QuickStep(const ExcerptBlock& block, const Coordinates& coordinates)
    : block_(block),
      coordinates_(coordinates),
      pivot_(coordinates.pivot()),
      storage_(std::min<std::ptrdiff_t>(block.stride, kTileRows | kMaxLanes) * block.columns),
      products_(block.columns, product_kernels().fast),
      gram_(block.columns),
      scales_(1 + coordinates.terms) {}

// Those of column 0, the terms about the pivot and the residuals. Returns the rows with weight.
double QuickStep::sum_products(const Hyperplane& from, const double* weights) {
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
    for (int j = 1; j < width && !coordinates_.intercept; ++j) {
      combine(tile, 0, 1, &pivot_[j], -1, tile.column(j), tile.column(j));
    }
    products_.add(tile);
  }
  for (int j = 0; j < block_.columns; ++j) products_.read_row(j, gram_.row(j));
  return rows;
}

// `sums` holds the products with one target's residuals. Returns the sum of the squared moves.
double QuickStep::move_target(double* coefficients, std::vector<double>& sums) const {
  const int width = 1 + coordinates_.terms;
  for (int j = 0; j < width; ++j) sums[j] *= scales_[j];
  factor_->forward(sums);
  double squares = 0;
  for (const double part : sums) squares += square(part);
  factor_->backward(sums);
  for (int j = 0; j < width; ++j) {
    coefficients[j] += sums[j] * scales_[j];
    coefficients[0] -= sums[j] * scales_[j] * pivot_[j];
  }
  return squares;
}

std::optional<PlaneStep> QuickStep::take(const Hyperplane& from, const double* weights) {
  rows_ = sum_products(from, weights);
  const int width = from.columns();
  for (int j = !coordinates_.intercept; j < width; ++j) {
    const double squares = gram_(j, j).hi;
    if (!(squares < kInfinity)) return {};
    scales_[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  if (!factor_.emplace(gram_, scales_, kLeastEigenvalue, 1).well_conditioned()) return {};
  Hyperplane to = from;
  double squares = 0;
  std::vector<double> sums(width);
  for (int y = 0; y < from.rows(); ++y) {
    std::copy_n(gram_.row(width + y).hi, width, sums.begin());
    squares += move_target(to[y], sums);
  }
  const double move = std::sqrt(squares / rows_);
  return move < kInfinity ? std::optional(PlaneStep{std::move(to), move}) : std::nullopt;
}

PlaneStep QuickStep::take_again(const Hyperplane& from, std::vector<double> sums) const {
  for (int j = 1; j < from.columns(); ++j) sums[j] -= pivot_[j] * sums[0];
  PlaneStep step{from, 0};
  step.move = std::sqrt(move_target(step.plane[0], sums) / rows_);
  return step;
}

}  // namespace gramian::robust
