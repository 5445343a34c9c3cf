// Sums of scores: the middles of the robust covariances' sandwiches.
#pragma once

#include "gramian/inference/level_cells.hpp"
#include "gramian/inference/window_sums.hpp"
#include "gramian/keys/key_coder.hpp"

namespace gramian {

// For each target. With no lags these are the sums of White's estimator and its variants.
// With lags, throws std::invalid_argument for a frequency that is not a whole number.
std::vector<WindowSums> sum_windows(const Frame& frame, const Data& data, const ScoreRule& rule,
                                    int lags, int threads);

// Adds each cluster's scores to `sums`, which is clusters by targets by the rule's width, and
// sets `seen` for the clusters that have a row that counts. No such row may lack a key.
// There are cells only in a frame by level.
LevelCells sum_clusters(const Frame& frame, const Data& data, const ScoreRule& rule,
                        const KeyCoder& clusters, double* sums, bool* seen, int threads);

}  // namespace gramian
