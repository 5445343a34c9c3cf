// Decides whether the fast kernel's sums keep every promised digit.
//
// Their errors are a few 1e-16 of the norms of the variables that were summed. The limits are set
// for the worst data, whose rows repeat so that rounding errors add up instead of cancelling.
#pragma once

#include "gramian/moments/pass.hpp"

namespace gramian {

// Of the summed terms, scaled to unit norm.
constexpr double kLeastEigenvalue = 2e-3;
// The share of a target's effects' sums of squares that its residuals must have, for `ssr`.
constexpr double kLeastUnexplained = 2e-6;
// How much larger an effect's error may be than that of the decorrelated sums.
constexpr double kMostAmplification = 1400;

// `margin` makes the limits that many times stricter.
bool keeps_digits(const PassSums& sums, double margin, int threads);

// The same for decorrelated sums, where `restored` has the moments of the original variables.
bool keeps_digits(const PassSums& sums, const Decorrelation& decorrelation, const Moments& restored,
                  double margin, int threads);

}  // namespace gramian
