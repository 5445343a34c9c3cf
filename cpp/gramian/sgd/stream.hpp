// One pass of SGD that picks its own steps, over a chunk whose predecessors are gone.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

// Continues `out.model`, whose summary covers the new rows. `weight` is theirs.
void update_automatic(Problem& problem, const Summary& before, double weight, Outcome& out);

}  // namespace gramian::sgd
