// The benchmarks' yardstick: the least that any pass over an array can do.
#pragma once

#include <span>
#include <vector>

#include "gramian/base/target.hpp"

namespace gramian {

// The sum of all the arrays, read with threads and SIMD.
double read_once(const std::vector<std::span<const double>>& arrays, int threads);

struct ReadKernels {
  double (*sum)(const double* values, std::ptrdiff_t count);
};
GRAMIAN_DISPATCH(ReadKernels, read_kernels)

}  // namespace gramian
