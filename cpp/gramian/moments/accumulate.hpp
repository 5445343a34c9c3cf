// From data to moments, by the fast kernel where that keeps every promised digit.
#pragma once

#include <functional>

#include "gramian/input/data.hpp"
#include "gramian/linalg/tile.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Writes the factors, finite and at least 0, that multiply the weights of `count` rows. It runs on
// any thread, and may be asked for a row more than once.
using Reweigh = std::function<void(std::int64_t first_row, int count, double* factors)>;

// The same bits for any `threads` (0: the default). Throws BadValue.
Moments accumulate(const Data& data, int threads = 0, const Reweigh& reweigh = nullptr);

// By the fast kernel alone: right for the means and spreads, but maybe not for a fit.
Moments accumulate_roughly(const Data& data, int threads = 0);

}  // namespace gramian
