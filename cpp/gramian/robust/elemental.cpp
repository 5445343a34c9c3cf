#include "gramian/robust/elemental.hpp"

#include <numeric>

#include "gramian/base/interrupt.hpp"

namespace gramian::robust {

Elemental::Elemental(const ExcerptBlock& block, const Coordinates& coordinates)
    : block_(block),
      coordinates_(coordinates),
      origin_(coordinates.origin()),
      gains_(block.columns, 1),
      order_(block.rows),
      columns_(block.columns) {
  for (int j = 0; j <= coordinates.terms; ++j) gains_[j] = 1 / coordinates.unit[j];
  std::iota(order_.begin(), order_.end(), 0);
  const std::ptrdiff_t stride = round_up(block.columns, kMaxLanes) | kMaxLanes;
  storage_.resize((coordinates.terms + 3) * stride);
  double* const rows = storage_.data();
  double* const scratch = rows + (coordinates.terms + 2) * stride;
  echelon_ = {
      rows, scratch, stride, gains_.data(), columns_.data(), block.columns, coordinates.targets};
}

// One step of a shuffle.
int Elemental::pick(Random& random, int place) {
  std::swap(order_[place], order_[place + random.below(block_.rows - place)]);
  return order_[place];
}

int Elemental::draw(Random& random, int wanted, int most, std::span<const int> first) {
  const auto add = echelon_kernels().add;
  std::iota(columns_.begin(), columns_.begin() + coordinates_.targets, 1 + coordinates_.terms);
  std::iota(columns_.begin() + coordinates_.targets, columns_.end(), 0);
  echelon_.rank = 0;
  if (!coordinates_.intercept) add(echelon_, origin_.data(), 1);
  int used = 0;
  const auto take = [&](int row) {
    checkpoint(std::int64_t{block_.columns} * (used + 1));
    used += add(echelon_, block_.values + row, block_.stride);
  };
  for (std::size_t i = 0; i < first.size() && used < wanted; ++i) take(first[i]);
  for (int i = 0; i < std::min(most, block_.rows) && used < wanted; ++i) take(pick(random, i));
  return used;
}

std::vector<Hyperplane> Elemental::draw_planes(Random random, int count, int rank) {
  constexpr int kMostForLanes = 64;  // More columns than that outgrow the cache.
  const bool regular =
      rank == coordinates_.terms + coordinates_.intercept && block_.columns <= kMostForLanes;
  std::iota(order_.begin(), order_.end(), 0);
  std::vector<Hyperplane> planes;
  while (std::ssize(planes) < count) {
    if (regular) {
      add_regular_planes(random, planes);
    } else {
      draw(random, rank, block_.rows);
      planes.push_back(plane());
    }
  }
  planes.resize(count);
  return planes;
}

// Most draws need no pivoting, and so can go side by side. The others start again from the same
// rows, or rows with ties would be drawn less often than outliers.
void Elemental::add_regular_planes(Random& random, std::vector<Hyperplane>& planes) {
  const int order = 1 + coordinates_.terms, width = block_.columns, skip = !coordinates_.intercept;
  const int rank = order - skip;
  checkpoint(std::int64_t{order} * order * width);
  systems_.resize(order * width * kMaxLanes);
  const auto entry = [&](int i, int j) { return &systems_[(i * width + j) * kMaxLanes]; };
  std::vector<int> rows(kMaxLanes * order);
  for (int lane = 0; lane < kMaxLanes; ++lane) {
    for (int i = 0; i < rank; ++i) rows[(skip + i) * kMaxLanes + lane] = pick(random, i);
  }
  const unsigned solved =
      echelon_kernels().solve_lanes(block_, rows.data(), skip ? origin_.data() : nullptr, order,
                                    coordinates_.unit.data(), systems_.data());
  for (int lane = 0; lane < kMaxLanes; ++lane) {
    if (solved >> lane & 1) {
      Hyperplane& found = planes.emplace_back(coordinates_.targets, order);
      for (int y = 0; y < coordinates_.targets; ++y) {
        for (int j = 0; j < order; ++j) found[y][j] = entry(j, order + y)[lane];
      }
    } else {
      std::vector<int> same(rank);
      for (int i = 0; i < rank; ++i) same[i] = rows[(skip + i) * kMaxLanes + lane];
      draw(random, rank, block_.rows, same);
      planes.push_back(plane());
    }
  }
}

void Elemental::read_slot(int slot, double sign, double* coefficients) const {
  for (int k = 0; k < echelon_.rank; ++k) {
    const int j = columns_[block_.columns - 1 - k];
    coefficients[j] = sign * echelon_.row(k)[slot] * gains_[j];
  }
}

Hyperplane Elemental::plane() const {
  Hyperplane plane(coordinates_.targets, 1 + coordinates_.terms);
  for (int y = 0; y < coordinates_.targets; ++y) read_slot(y, 1, plane[y]);
  return plane;
}

Matrix Elemental::free_directions() const {
  Matrix directions(1 + coordinates_.terms - echelon_.rank, 1 + coordinates_.terms);
  for (int k = 0; k < directions.rows(); ++k) {
    const int slot = coordinates_.targets + k;
    read_slot(slot, -1, directions[k]);
    directions[k][columns_[slot]] = gains_[columns_[slot]];
  }
  return directions;
}

}  // namespace gramian::robust
