#include "gramian/streams/shares.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

Shares sum(const Tile& tile, const double* discounts) {
  const Batch zero(0.0);
  Batch count = zero, logs = zero;
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch root = load(tile.column(0) + i);
    const Batch share = xsimd::select(root > zero, load(discounts + i), zero);
    count += share;
    logs += share * xsimd::log(xsimd::select(root > zero, root, Batch(1.0)));
  }
  return {xsimd::reduce_add(count), 2 * xsimd::reduce_add(logs)};
}

}  // namespace

const ShareKernels share_kernels{sum};

}  // namespace gramian::GRAMIAN_TARGET
