#include "gramian/inference/recast.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian {

bool Recast::gives(int regression_variables) const {
  return high.rows() == 1 + regression_variables && high.columns() == 1 + variables() &&
         low.rows() == high.rows() && low.columns() == high.columns();
}

// Rounding errors grow by the root of these ratios.
bool Recast::cancels(double inflation) const {
  constexpr double kCarefulFrom = 1e10;
  return std::max(in_terms * inflation, in_residuals) > kCarefulFrom;
}

void Recast::apply(const Tile& given, const Tile& out) const {
  if (!given.low) return combine_kernels().transform(given, high[0], out);
  for (int k = 0; k < out.columns; ++k) {
    const WideOut sum = out.wide_column(k);
    std::fill_n(sum.hi, out.padded_rows, 0.0);
    std::fill_n(sum.lo, out.padded_rows, 0.0);
    for (int j = 0; j < given.columns; ++j) {
      add_scaled(sum, Wide{high[k][j], low[k][j]}, given.wide_column(j), out.padded_rows);
    }
    checkpoint(std::int64_t{20} * out.padded_rows * given.columns);
  }
}

}  // namespace gramian
