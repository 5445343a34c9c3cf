// Figures with a value for each row. They are written in C order, NaN where a row does not count.
#pragma once

#include "gramian/inference/frame.hpp"

namespace gramian {

// A row of `out` holds the leverage and then, for each target, the standardised residual, the
// studentised one and Cook's distance.
void measure_influence(const Frame& frame, const Data& data, double* out, int threads);

// A row of `out` holds, for each of `roots`, the norm of that matrix times the whitened row; with
// no roots, the whitened row's own norm. It is NaN if the row breaks one of the fit's constraints.
void measure_spread(const Frame& frame, const Data& data, const std::vector<Matrix>& roots,
                    double* out, int threads);

}  // namespace gramian
