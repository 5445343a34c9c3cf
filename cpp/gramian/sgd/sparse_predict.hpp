// Predictions for a sparse matrix, in time that follows its entries.
#pragma once

#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// One target: intercept + scale * (coef . x)
struct Plane {
  Wide intercept;
  const double* coef;
  double scale = 1;
};

// As Predictor::evaluate. Residuals are for one plane only. `centre` gives a typical value of a
// column, so that one far from zero costs no digits.
void evaluate(std::vector<Plane> planes, const std::function<Wide(int)>& centre,
              const SparseData& data, double* out, int threads);

}  // namespace gramian::sgd
