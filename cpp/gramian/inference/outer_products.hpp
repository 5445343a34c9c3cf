// Sums of the outer products of stored vectors, such as the clusters' scores.
#pragma once

#include <functional>

#include "gramian/base/matrix.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

// Writes vectors, from number `first` on, as the rows of a tile of zeros.
using WriteVectors = std::function<void(std::int64_t first, const Tile& tile)>;

// Of `count` vectors of this length, each times `rotation` unless that is null.
Matrix sum_outer_products(std::int64_t count, int length, const WriteVectors& write,
                          const Matrix* rotation, int threads);

// Vectors that lie `step` apart.
struct Vectors {
  const double* values;
  std::int64_t count;
  int length;
  std::ptrdiff_t step;

  const double* operator[](std::int64_t i) const { return values + i * step; }
};

Matrix sum_outer_products(const Vectors& vectors, const Matrix* rotation, int threads);

}  // namespace gramian
