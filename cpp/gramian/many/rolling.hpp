// A fit for the window that ends at each row, at a cost that does not depend on its length.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/many/results.hpp"

namespace gramian {

// Fit i is of the last `window` rows up to row i, or of all of them if there are fewer. Fits before
// `first_wanted` are rejected. The same bits for any `threads` (0: the default). Throws BadValue.
void fit_rolling(const Data& data, std::int64_t window, std::int64_t first_wanted, int threads,
                 ManyResults& results);

}  // namespace gramian
