// Scalar code, compiled for each target for the sake of its fused multiply-add.
#include "gramian/sparse/moments.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void add_row(const std::int32_t* places, Wide* values, int count, int unweighted, Wide root,
             Wide* __restrict triangle) {
  for (int i = 0; i < unweighted; ++i) values[i] = values[i] * root;
  for (int i = 0; i < count; ++i) {
    const Wide a = values[i];
    const std::size_t place = places[i];
    for (int j = 0; j <= i; ++j) {
      const std::size_t other = places[j], row = place > other ? place : other;
      triangle[row * (row + 1) / 2 + (place + other - row)] += loose_product(a, values[j]);
    }
  }
}

}  // namespace

const SparseKernels sparse_kernels{add_row};

}  // namespace gramian::GRAMIAN_TARGET
