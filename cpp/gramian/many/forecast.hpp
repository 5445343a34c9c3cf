// Predictions in which each row has a fit of its own.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/many/results.hpp"

namespace gramian {

// Row i takes row fits[i] of the arrays' params and baselines, or gets NaN if that is negative.
// `out` has a row for each, and a slot for each target: its prediction, or its residual if the data
// has targets. Throws BadValue.
void forecast(const Data& data, const FitArrays& arrays, bool intercept, const std::int64_t* fits,
              double* out, int threads);

}  // namespace gramian
