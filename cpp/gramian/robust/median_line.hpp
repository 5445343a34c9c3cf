// Least median of squares for a small line fit, exactly.
#pragma once

#include "gramian/robust/coordinates.hpp"
#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

// The line, with an intercept, whose h-th smallest residual in an unweighted block is least.
// It takes time rows^2 log(rows).
Hyperplane least_median_line(const ExcerptBlock& block, int h);

}  // namespace gramian::robust
