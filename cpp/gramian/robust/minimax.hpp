// The concentration step of least median of squares.
#pragma once

#include "gramian/robust/coordinates.hpp"
#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

// Moves the plane to the one near it whose largest residual is least over the rows that are now
// within `edge`, and returns that residual. For one target.
double minimax_step(const ExcerptBlock& block, const Coordinates& coordinates, Hyperplane& plane,
                    double edge);

}  // namespace gramian::robust
