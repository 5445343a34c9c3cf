// SGD with the user's learning rate: raw units, a constant step and no averaging.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

// Both continue `out.model`, whose summary covers the new rows, and throw Diverged.
void fit_textbook(const Problem& problem, Outcome& out);
void update_textbook(const Problem& problem, const Summary& chunk, Outcome& out);

}  // namespace gramian::sgd
