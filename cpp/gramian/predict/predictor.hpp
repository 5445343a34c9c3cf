// Predictions and residuals, taken about a centre so that offsets cost no digits.
#pragma once

#include "gramian/base/matrix.hpp"
#include "gramian/base/target.hpp"
#include "gramian/input/data.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

class DirectCombination;

// target y = centre[terms + y] + the sum of slopes[y][j] * (term j - centre[j])
struct Predictor {
  WideArray centre;
  Matrix slopes;

  // Fills `out`, rows by targets in C order, with residuals if `data` has targets and else with
  // predictions; NaN for a row that is dropped. `data` has no weights.
  void evaluate(const Data& data, double* out, int threads) const;
  // The same for rows [begin, end) of one target, whose values are packed. Returns the first row
  // that it left for tiles.
  std::int64_t evaluate(const DirectCombination& direct, int target, std::int64_t begin,
                        std::int64_t end, double* out) const;
  // The same for a tile that is shifted by `centre`, with the values `step` apart.
  void evaluate(const Tile& tile, double* out, int step) const;

  // The residuals of a tile that is shifted by `centre`, padded rows included, weighted as it is.
  // `out` may be the target's own column.
  void residuals(const Tile& tile, int target, double* out) const;
};

// A predictor in two parts: that of the terms that have columns, and what the dummies add to it.
struct SplitPredictor {
  SplitPredictor(const Predictor& whole, const Dummies& dummies);

  double effect(int target, int dummy) const { return effects[target][1 + dummy]; }

  Predictor rest;
  Matrix effects;
};

struct CombineKernels {
  // out = start + sign * (the sum of coefficients[j] * column(first + j)), over the padded rows.
  // `start` may be null, for zeros.
  void (*combine)(const Tile& tile, int first, int count, const double* coefficients, double sign,
                  const double* start, double* out);
  // Column k of `out` = the sum over j of matrix[k * in.columns + j] * column j of `in`.
  void (*transform)(const Tile& in, const double* matrix, const Tile& out);
  // out[i * stride] = values[i] + level, or NaN where the tile's column 0 is zero.
  void (*deliver)(const Tile& tile, const double* values, Wide level, double* out,
                  std::ptrdiff_t stride);
};
GRAMIAN_DISPATCH(CombineKernels, combine_kernels)

}  // namespace gramian
