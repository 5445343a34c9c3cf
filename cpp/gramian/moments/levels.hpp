// The moments of a category's dummies, without the dummies.
#pragma once

#include <span>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// The moments of [terms | a dummy for each of `levels` levels | targets], at a cost per row that
// does not depend on `levels`. A row that counts must have a code in [0, levels). Throws BadValue.
Moments accumulate_with_levels(const Data& data, std::span<const std::int16_t> codes, int levels,
                               int threads);

}  // namespace gramian
