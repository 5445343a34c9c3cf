// Where the entries of a symmetric matrix are kept: its lower triangle, a row after another.
#pragma once

#include <cstddef>
#include <limits>

#include "gramian/base/wide.hpp"

namespace gramian {

// Only the first `leading` columns are whole. A later row has its entries in those, and then its
// diagonal one; it has none with the other later rows.
struct Packing {
  int leading = std::numeric_limits<int>::max() - 1;

  // The entries of a row that come before its diagonal one.
  GRAMIAN_INLINE int before(int row) const { return row < leading ? row : leading; }
  GRAMIAN_INLINE std::ptrdiff_t offset(int row) const {
    const std::ptrdiff_t whole = before(row);
    return whole * (whole + 1) / 2 + (row - whole) * (whole + 1);
  }
  bool operator==(const Packing&) const = default;
};

}  // namespace gramian
