#include "gramian/robust/elemental.hpp"

#include <numeric>

#include "gramian/parallel/interrupt.hpp"

namespace gramian::robust {

Elemental::Elemental(const Block& block, const Frame& frame)
    : block_(block),
      frame_(frame),
      origin_(frame.origin()),
      gains_(block.columns, 1),
      order_(block.rows),
      columns_(block.columns) {
  for (int j = 0; j <= frame.terms; ++j) gains_[j] = 1 / frame.unit[j];
  std::iota(order_.begin(), order_.end(), 0);
  const std::ptrdiff_t stride = round_up(block.columns, kMaxLanes);
  storage_.resize((frame.terms + 4) * stride);
  double* const rows = storage_.data();
  double* const scratch = rows + (frame.terms + 2) * stride;
  echelon_ = {rows, scratch, stride, gains_.data(), columns_.data(), block.columns, frame.targets};
}

int Elemental::draw(Random& random, int wanted, int most) {
  const auto add = echelon_kernels().add;
  std::iota(columns_.begin(), columns_.begin() + frame_.targets, 1 + frame_.terms);
  std::iota(columns_.begin() + frame_.targets, columns_.end(), 0);
  echelon_.rank = 0;
  if (!frame_.intercept) add(echelon_, origin_.data(), 1);
  int used = 0;
  for (int i = 0; i < std::min(most, block_.rows) && used < wanted; ++i) {
    checkpoint(std::int64_t{block_.columns} * (used + 1));
    std::swap(order_[i], order_[i + random.below(block_.rows - i)]);
    used += add(echelon_, block_.values + order_[i], block_.stride);
  }
  return used;
}

void Elemental::read_slot(int slot, double sign, double* coefficients) const {
  for (int k = 0; k < echelon_.rank; ++k) {
    const int j = columns_[block_.columns - 1 - k];
    coefficients[j] = sign * storage_[k * echelon_.stride + slot] * gains_[j];
  }
}

Plane Elemental::plane() const {
  Plane plane(frame_.targets, 1 + frame_.terms);
  for (int y = 0; y < frame_.targets; ++y) read_slot(y, 1, plane[y]);
  return plane;
}

Matrix Elemental::free_directions() const {
  Matrix directions(1 + frame_.terms - echelon_.rank, 1 + frame_.terms);
  for (int k = 0; k < directions.rows(); ++k) {
    const int slot = frame_.targets + k;
    read_slot(slot, -1, directions[k]);
    directions[k][columns_[slot]] = gains_[columns_[slot]];
  }
  return directions;
}

}  // namespace gramian::robust
