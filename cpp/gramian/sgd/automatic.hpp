// SGD that picks its own steps. It fills in `out.model`, whose summary covers the rows.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

void fit_automatic(const Problem& problem, Outcome& out);

}  // namespace gramian::sgd
