// Least median of squares for a small line fit, exactly.
#pragma once

#include "gramian/robust/excerpt.hpp"
#include "gramian/robust/frame.hpp"

namespace gramian::robust {

// The line, with an intercept, whose h-th smallest residual in an unweighted block is least.
// It takes time rows^2 log(rows).
Plane least_median_line(const Block& block, int h);

}  // namespace gramian::robust
