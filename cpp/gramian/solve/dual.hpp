// With fewer rows than terms, a system of an equation for each row gives the same coefficients as
// the normal equations, at a cost that is linear in the terms.
#pragma once

#include <span>

#include "gramian/solve/system.hpp"

namespace gramian {

// For each ridge, the regression of each target, of least norm if the ridge is 0. It is left empty
// unless `moments.cross` has a root and the case is the plain one, in which the terms span a
// constant and, without ridge, the rows are independent and no coefficient can be estimated.
std::vector<std::vector<Regression>> regress_by_rows(const Moments& moments, bool intercept,
                                                     std::span<const double> ridges,
                                                     bool standardize, int threads);

}  // namespace gramian
