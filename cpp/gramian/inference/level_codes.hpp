// White's sums in a frame by level, where further categories come as codes too. Whitening would
// fill in their dummies, so these sums are of the design's own columns, which are mostly zeros.
#pragma once

#include "gramian/inference/level_sums.hpp"

namespace gramian {

// `data` has no column for the dummies of `categories`, which are in the order of the terms and
// include all of the frame's. The sums are over the columns that the frame's tiles would have, of
// which only those in `data` are centred. Rows count by their squared residuals. `products` has
// each pair of columns on one side of its diagonal; `by_level` has the products with column 0.
std::vector<LevelSquares> sum_squares_by_codes(const Frame& frame, const Data& data,
                                               std::span<const Dummies> categories, int threads);

}  // namespace gramian
