#pragma once

#include "gramian/moments/moments.hpp"

namespace gramian {

// A fit minimises  ssr + ridge * sum (s_j b_j)^2 + lasso * sum s_j |b_j|,  where s_j is `scale`.
struct Penalty {
  double ridge = 0, lasso = 0;
  bool positive = false;     // Every b_j is at least 0.
  bool standardize = false;  // s_j is the term's standard deviation, unless it is constant.

  // Whether some coefficients may be held at 0.
  bool selects() const { return lasso > 0 || positive; }
  bool applies() const { return ridge > 0 || selects(); }

  // Nearly collinear terms would magnify the rounding of a plain double.
  Wide scale(const Moments& moments, int term) const;
  Wide ridge_on(const Moments& moments, int term) const;
};

}  // namespace gramian
