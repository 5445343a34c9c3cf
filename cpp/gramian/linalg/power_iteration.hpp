#pragma once

#include <cmath>
#include <vector>

#include "gramian/base/matrix.hpp"

namespace gramian {

// The largest eigenvalue of a positive definite operator, from below and within about a factor
// of two. `apply` overwrites its argument with the operator's product.
template <class Apply>
double largest_eigenvalue(int order, Apply apply) {
  constexpr int kSteps = 6;
  std::vector<double> v(order);
  const auto normalise = [&] {
    const double norm = euclidean_norm(v.data(), order);
    for (double& value : v) value /= norm;
    return norm;
  };
  // A fixed start with no pattern that a design matrix is likely to share.
  unsigned state = 1;
  for (double& value : v) {
    state = state * 1664525u + 1013904223u;
    value = (state >> 8) * 0x1p-23 - 1;
  }
  double growth = normalise();
  for (int step = 0; step < kSteps; ++step) {
    apply(v);
    growth = normalise();
  }
  return growth;
}

}  // namespace gramian
