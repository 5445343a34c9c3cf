// Sums of scores in a frame by level, where a score has the shared coordinates and its level's.
// Levels are numbered as in LevelAxes.
#pragma once

#include "gramian/inference/window_sums.hpp"

namespace gramian {

// White's sums. Two levels have no row in common, and so no product.
struct LevelSquares {
  Matrix products;  // Of the scores' columns.
  Matrix by_level;  // The products of the last column with each, over the rows of a level.
};

void add_squares(std::vector<LevelSquares>& total, const std::vector<LevelSquares>& part);

// For each target.
std::vector<LevelSquares> sum_squares_by_level(const Frame& frame, const Data& data,
                                               int leverage_power, int threads);

// Newey and West's sums, taken pair by pair: a window's total would hold many levels. The middle is
// `products` plus its transpose, with the shared coordinates first and then all the levels. A row
// of `head` or `tail` is a score and then its level. For each target; weights are precisions.
std::vector<WindowSums> sum_pairs_by_level(const Frame& frame, const Data& data, int lags,
                                           int threads);
// `first` becomes the sums of its rows followed by those of `second`.
void join_pairs(WindowSums& first, const WindowSums& second, int lags);

}  // namespace gramian
