// What many small fits have in common, and how their sums and figures are laid out.
//
// Each fit is tried in up to three ways, and keeps the first answer that is certain:
//   1. in plain doubles, a fit to a SIMD lane;
//   2. the same in double-double;
//   3. by `accumulate` and `Solution`, as a single fit is. This decides every close call on rank.
// Windows of many columns have one more, before the first or the second: see updates.hpp.
#pragma once

#include <cstdint>

#include "gramian/base/wide.hpp"

namespace gramian {

enum class FitStatus : std::uint8_t { no_fit, ok, doubtful };

// The sums of a fit are those of w z z' for z = (1, variables - shifts), as the packed rows of a
// lower triangle, and then the number of rows.
GRAMIAN_INLINE constexpr int triangle(int rows) { return rows * (rows + 1) / 2; }
GRAMIAN_INLINE constexpr int sum_count(int variables) { return triangle(variables + 1) + 1; }

// A fit's remainder is what its rounded params miss of its prediction at the terms' means. Large
// offsets make it matter. Below about this share of the target's spread, it is given as 0.
constexpr double kNegligibleShare = 1e-13;

struct ManyModel {
  // Wider fits fill the SIMD registers singly, and skip the first two ways.
  static constexpr int kMaxLaneVariables = 128;

  int terms = 0, targets = 0;
  bool intercept = true, frequency = false, stats = false;
  double ridge = 0;
  std::int64_t min_rows = 1;
  double rounding[kMaxLaneVariables]{};  // Of each term, as in Moments.

  GRAMIAN_INLINE int variables() const { return terms + targets; }
  GRAMIAN_INLINE int parameters() const { return terms + intercept; }
  GRAMIAN_INLINE bool suits_lanes() const { return variables() <= kMaxLaneVariables; }
  // Fewer rows give no fit.
  GRAMIAN_INLINE std::int64_t least_rows() const {
    return ridge == 0 && parameters() > min_rows ? parameters() : min_rows;
  }

  // The figures of a fit: its status, nobs, params, remainders and, with `stats`, bse and R^2.
  static constexpr int kStatus = 0, kNobs = 1, kParams = 2;
  GRAMIAN_INLINE int first_remainder() const { return kParams + targets * parameters(); }
  GRAMIAN_INLINE int first_bse() const { return first_remainder() + targets; }
  GRAMIAN_INLINE int first_rsquared() const { return first_bse() + targets * parameters(); }
  GRAMIAN_INLINE int figures() const { return stats ? first_rsquared() + targets : first_bse(); }
};

}  // namespace gramian
