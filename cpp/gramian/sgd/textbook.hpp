// SGD with the user's learning rate: raw units, a constant step and no averaging.
#pragma once

#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

// As `fit` and `update`. They throw Diverged.
Outcome fit_textbook(Rows& rows, const Settings& settings);
Outcome update_textbook(const Model& before, Rows& rows, const Settings& settings);

}  // namespace gramian::sgd
