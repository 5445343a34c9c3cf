#pragma once

#include <algorithm>
#include <cstdint>

#include "gramian/base/interrupt.hpp"

namespace gramian {

constexpr std::int64_t kBlockRows = 1024;  // Few enough to be summed in doubles.

// Calls visit(first, rows) for each block of rows. `work` is about the operations in one row.
template <class Visit>
void for_each_block(std::int64_t begin, std::int64_t end, std::int64_t work, Visit visit) {
  for (std::int64_t first = begin; first < end; first += kBlockRows) {
    visit(first, static_cast<int>(std::min(kBlockRows, end - first)));
    checkpoint(kBlockRows * work);
  }
}

}  // namespace gramian
