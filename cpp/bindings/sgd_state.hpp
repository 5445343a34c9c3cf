// What a pickle holds of an SGD model: an array for each quantity, whatever the layout.
#pragma once

#include "bindings/common.hpp"
#include "gramian/sgd/learner.hpp"

namespace gramian::bindings {

py::dict state_of(const sgd::Learner& learner);
sgd::Learner from_state(const py::dict& state);

}  // namespace gramian::bindings
