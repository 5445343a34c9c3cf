// Predictions for a sparse matrix, in time that follows its entries.
#pragma once

#include <functional>

#include "gramian/predict/predictor.hpp"
#include "gramian/sparse/reader.hpp"

namespace gramian {

// One target: intercept + scale * (coef . x)
struct Coefficients {
  Wide intercept;
  const double* coef;
  double scale = 1;
};

// Of the plane with these slopes that has the value `level` at `centre`.
Wide intercept_of(Wide level, WideIn centre, const double* coef, int terms);

// As Predictor::evaluate, with residuals for one target only. `centre` gives a typical value of a
// column, so that one far from zero costs no digits.
void evaluate(std::vector<Coefficients> planes, const std::function<Wide(int)>& centre,
              const SparseData& data, double* out, int threads);
void evaluate(const Predictor& predictor, const SparseData& data, double* out, int threads);

// Throws unless the data has as many columns as the model.
void check_columns(int terms, int of_data);

}  // namespace gramian
