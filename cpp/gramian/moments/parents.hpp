// Chooses the parents of a decorrelation: as few as will do, since each costs as much for a row as
// several plain products.
#pragma once

#include <optional>

#include "gramian/moments/decorrelation.hpp"

namespace gramian {

// `guide` has rough moments of the data, or of a sample. A term gets parents until they leave at
// most `slack` times what all the terms before it would. Empty where only the careful kernel will
// do, or where it is quicker.
std::optional<Decorrelation> choose_parents(const Data& data, const Moments& guide, double slack,
                                            int threads);

}  // namespace gramian
