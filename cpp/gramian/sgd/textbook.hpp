// SGD with the user's learning rate: raw units, a constant step and no averaging.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

// Fills in `out.model`, whose summary covers the rows. This and the update throw Diverged.
void fit_textbook(const Problem& problem, Outcome& out);
// `chunk` is the summary of `rows`.
Outcome update_textbook(const Model& before, const Rows& rows, const Summary& chunk,
                        const Settings& settings);

}  // namespace gramian::sgd
