// Tells a fit that rests on ties in y from one that is exact, or just precise.
//
// When y is a rating, a count, a flag or mostly zero, a flat fit passes through many rows without
// explaining any. A scale that looks at half of the rows then collapses, and all the others become
// outliers, though they are the only ones that tell of the noise.
#pragma once

#include "gramian/robust/subsample.hpp"

namespace gramian::robust {

// If the fit rests on ties, the scale to fit at instead. `threshold` is its inliers' largest
// residual. Throws std::invalid_argument if one value of y leaves too few other rows to go by.
std::optional<double> scale_beyond_ties(Subsample& sample, const Hyperplane& plane,
                                        double threshold);

}  // namespace gramian::robust
