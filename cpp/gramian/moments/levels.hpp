// The moments of categories' dummies, without the dummies.
#pragma once

#include <span>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

struct Category {
  std::span<const std::int16_t> codes;  // A row that counts must have one in [0, levels).
  int levels;
  int slope;  // The term that multiplies each dummy, or -1. Its own moments are not centred first.
};

// The moments of [terms | a dummy for each level of each category | targets], at a cost per row
// that does not depend on the numbers of levels. Throws BadValue.
Moments accumulate_with_levels(const Data& data, std::span<const Category> categories, int threads);

}  // namespace gramian
