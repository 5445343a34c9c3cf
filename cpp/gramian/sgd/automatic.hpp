// SGD that picks its own steps. Both continue `out.model`, whose summary covers the new rows.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

void fit_automatic(const Problem& problem, Outcome& out);
// `weight` is that of the new rows.
void update_automatic(const Problem& problem, const Summary& before, double weight, Outcome& out);

}  // namespace gramian::sgd
