// Tells a constant from a variable whose squares all underflow.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Looks at the values of each variable that could be either, and leaves in the latter a trace that
// the solver refuses unless larger values are merged in.
void mark_underflow(const Data& data, int threads, Moments& moments);

}  // namespace gramian
