// A fit for the window that ends at each row, at a cost that does not depend on its length.
#pragma once

#include "gramian/many/timeline.hpp"

namespace gramian {

// The same bits for any `threads` (0: the default). Throws BadValue.
void fit_rolling(const Data& data, const Timeline& timeline, int threads, ManyResults& results);

}  // namespace gramian
