#pragma once

#include <span>
#include <vector>

#include "gramian/base/wide_array.hpp"

namespace gramian {

// Term `term` equals the sum of coefficients[k] times terms[k], all of which are independent.
struct Dependence {
  int term;
  std::vector<int> terms;
  std::vector<Wide> coefficients;
};

// Each of `solutions` has a coefficient for each term, zero on the dependent ones. Replaces it by
// the one of least norm that makes the same predictions.
void move_to_least_norm(std::span<const Dependence> dependences, std::span<WideArray> solutions);

}  // namespace gramian
