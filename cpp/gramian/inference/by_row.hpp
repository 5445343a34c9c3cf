// Figures with a value for each row. They are written in C order, NaN where a row does not count.
#pragma once

#include <span>

#include "gramian/inference/frame.hpp"

namespace gramian {

// A row of `out` holds the leverage and then, for each target, the standardised residual, the
// studentised one and Cook's distance.
void measure_influence(const Frame& frame, const Data& data, double* out, int threads);

// For each target, an interval reaches hypot(unit * spread, noise / sqrt(the row's precision)) to
// either side. The squared spread is that of the whitened row v, or v' M v if there are middles.
struct Reach {
  struct Middle {
    const double* matrix;    // Any such M, row-major. A lower triangle is quickest.
    const double* by_level;  // In a frame by level, for each level the last row of M.
  };
  std::vector<Middle> middles;
  bool whiten = true;  // If not, the middles are those of the tile's own columns.
  std::vector<double> unit, noise;
  std::span<const double> precisions;  // One for each row, or one for all.
};

// A row of `out` holds, for each target, the two limits about what Predictor::evaluate gives. They
// are NaN if the row breaks one of the fit's constraints.
void measure_limits(const Frame& frame, const Data& data, const Reach& reach, double* out,
                    int threads);

}  // namespace gramian
