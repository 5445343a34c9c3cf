// What to subtract from the variables, given rough moments of the data or of a sample. Shifts have
// few bits, so that counts stay short and most differences are exact.
#pragma once

#include "gramian/moments/pass.hpp"

namespace gramian {

// Near the means.
WideArray central_shifts(const Moments& guide);

// Zero wherever the careful kernel can spare the digits: it is twice as quick on values that need
// no low words.
WideArray careful_shifts(const Moments& guide, int threads);

// Whether careful sums could spare the digits that their shifts cost them.
bool shifts_were_central(const PassSums& sums, int threads);

}  // namespace gramian
