// Sums of the outer products of stored vectors, such as the clusters' scores.
#pragma once

#include <functional>

#include "gramian/numeric/matrix.hpp"
#include "gramian/numeric/tile.hpp"

namespace gramian {

// Writes vectors, from number `first` on, as the rows of a tile of zeros.
using WriteVectors = std::function<void(std::int64_t first, const Tile& tile)>;

// Of `count` vectors of this length, each times `rotation` if that has rows.
Matrix sum_outer_products(std::int64_t count, int length, const WriteVectors& write,
                          const Matrix& rotation, int threads);

}  // namespace gramian
