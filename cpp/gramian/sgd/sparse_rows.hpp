#pragma once

#include "gramian/predict/predictor.hpp"
#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// `data` has one target, and must outlive the result.
std::unique_ptr<Rows> sparse_rows(const SparseData& data, int threads);

// As Predictor::evaluate. Residuals are for one target only.
void evaluate(const Predictor& predictor, const SparseData& data, double* out, int threads);

}  // namespace gramian::sgd
