// Which rows a fit with collinear terms can predict: those that keep every dependence among them.
// Any other row, such as one in a cell of g * h that had no data, gets a different value from each
// of the least-squares solutions.
#pragma once

#include "gramian/solve/solution.hpp"

namespace gramian {

// A sum of the dependences, scaled so that rounding alone keeps it within 1 of zero. Each has an
// irregular weight, so that breaches do not cancel. It tests them all at the cost of a prediction.
Predictor sum_of_dependences(const Solution& solution, int threads);

// `values` has `targets` numbers for each row of the data. They become NaN in the rows where that
// sum is beyond 1.
void blank_inestimable(const Predictor& sum, Data data, double* values, int targets, int threads);

}  // namespace gramian
