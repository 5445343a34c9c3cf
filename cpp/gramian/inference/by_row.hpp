// Figures with a value for each row. They are written in C order, NaN where a row does not count.
#pragma once

#include <span>

#include "gramian/inference/covariance_figures.hpp"
#include "gramian/keys/key_coder.hpp"

namespace gramian {

// A row of `out` holds the leverage and then, for each target, the standardised residual, the
// studentised one and Cook's distance.
void measure_influence(const Whitening& whitening, const Data& data, double* out, int threads);

// For each target, an interval reaches hypot(unit * spread, noise / sqrt(the row's precision)) to
// either side. The squared spread is that of the whitened row, or else given by robust forms.
struct Reach {
  const RowForms* forms = nullptr;
  std::vector<double> unit, noise;
  std::span<const double> precisions;  // One for each row, or one for all.
};

// A row of `out` holds, for each target, the two limits about what Predictor::evaluate gives. They
// are NaN if the row breaks one of the fit's constraints, or has a part in a blind direction.
void measure_limits(const Whitening& whitening, const Data& data, const Reach& reach, double* out,
                    int threads);

// The weights, or ones, with NaN where a row has no key: a pass that drops rows drops those too.
void write_keyed_weights(const Data& data, const KeyCoder& keys, double* out);

}  // namespace gramian
