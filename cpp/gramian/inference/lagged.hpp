// Newey and West's middle for scores that were summed by period, or by unit and period.
#pragma once

#include "gramian/inference/sandwich.hpp"

namespace gramian {

// For each target, the products of the clusters' scores under Bartlett's weights. The clusters that
// count are in order of time, and `steps` has each one's distance from the one before: more than
// `lags` where a new unit starts. The sums must be whitened, and have no levels.
std::vector<Matrix> lagged_products(const Sandwich& sums, std::span<const std::int64_t> steps,
                                    int lags);

}  // namespace gramian
