// The concentration step of least median of squares.
#pragma once

#include "gramian/robust/excerpt.hpp"
#include "gramian/robust/frame.hpp"

namespace gramian::robust {

// Of the planes near `plane`, the one whose largest residual is least over the rows that are now
// within `edge`. For one target.
Plane minimax_step(const Block& block, const Frame& frame, Plane plane, double edge);

}  // namespace gramian::robust
