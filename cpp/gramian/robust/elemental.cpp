#include "gramian/robust/elemental.hpp"

#include <numeric>

#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {
namespace {

// A sum that is this small against its terms has cancelled, and is 0.
constexpr double kCancelled = 1e-10;

}  // namespace

Elemental::Elemental(const Block& block, const Frame& frame)
    : frame_(frame),
      width_(1 + frame.terms),
      rows_(block.rows + 1, block.columns),
      order_(block.rows),
      vectors_(frame.targets + width_, width_),
      products_(width_) {
  const std::vector<double> origin = frame.origin();
  for (int j = 0; j < block.columns; ++j) {
    const double gain = j < width_ ? 1 / frame.unit[j] : 1;
    for (int i = 0; i < block.rows; ++i) rows_[i][j] = block.column(j)[i] * gain;
    rows_[block.rows][j] = origin[j] * gain;
  }
  std::iota(order_.begin(), order_.end(), 0);
}

int Elemental::draw(Random& random, int wanted, int most) {
  std::fill(vectors_[0], vectors_[vectors_.rows()], 0.0);
  for (free_ = 0; free_ < width_; ++free_) vectors_[frame_.targets + free_][free_] = 1;
  const int rows = rows_.rows() - 1;
  if (!frame_.intercept) pass_through(rows_[rows]);
  int used = 0;
  for (int i = 0; i < std::min(most, rows) && used < wanted; ++i) {
    std::swap(order_[i], order_[i + random.below(rows - i)]);
    used += pass_through(rows_[order_[i]]);
  }
  return used;
}

// Gaussian elimination, a row at a time: the direction that moves the fit most at this row takes
// the plane there, and is taken out of the other directions so that they leave it there.
bool Elemental::pass_through(const double* row) {
  checkpoint(4 * std::int64_t{free_} * width_);
  const int targets = frame_.targets;
  int pivot = -1;
  double largest = 0;
  for (int k = 0; k < free_; ++k) {
    const double* direction = vectors_[targets + k];
    double sum = 0, size = 0;
    for (int j = 0; j < width_; ++j) {
      sum += direction[j] * row[j];
      size += std::abs(direction[j] * row[j]);
    }
    products_[k] = std::abs(sum) > kCancelled * size ? sum : 0;
    if (std::abs(products_[k]) > largest) largest = std::abs(products_[pivot = k]);
  }
  if (pivot < 0) return false;
  double* const chosen = vectors_[targets + --free_];
  if (pivot != free_) std::swap_ranges(chosen, chosen + width_, vectors_[targets + pivot]);
  std::swap(products_[pivot], products_[free_]);
  for (int y = 0; y < targets; ++y) {
    const double miss = row[width_ + y] - std::inner_product(row, row + width_, vectors_[y], 0.0);
    const double factor = miss / products_[free_];
    for (int j = 0; j < width_; ++j) vectors_[y][j] += factor * chosen[j];
  }
  for (int k = 0; k < free_; ++k) {
    double* const direction = vectors_[targets + k];
    const double factor = products_[k] / products_[free_];
    for (int j = 0; j < width_; ++j) {
      const double rest = direction[j] - factor * chosen[j];
      direction[j] = std::abs(rest) > kCancelled * std::abs(direction[j]) ? rest : 0;
    }
  }
  return true;
}

Matrix Elemental::in_users_units(int first, int count) const {
  Matrix result(count, width_);
  for (int k = 0; k < count; ++k) {
    for (int j = 0; j < width_; ++j) result[k][j] = vectors_[first + k][j] / frame_.unit[j];
  }
  return result;
}

Plane Elemental::plane() const { return in_users_units(0, frame_.targets); }

Matrix Elemental::free_directions() const { return in_users_units(frame_.targets, free_); }

}  // namespace gramian::robust
