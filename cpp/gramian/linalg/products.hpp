// Sums of the products of every pair of a tile's columns: where nearly all the time goes.
#pragma once

#include "gramian/base/matrix.hpp"
#include "gramian/base/target.hpp"
#include "gramian/linalg/packing.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

// One way to sum products. `sums` is the kernel's own scratch space, zero at first.
struct ProductKernel {
  int lanes;
  // The doubles of scratch space that `columns` columns need.
  std::ptrdiff_t (*scratch_size)(int columns, Packing packing);
  void (*add)(const Tile& tile, Packing packing, double* sums);
  // Writes the sums of column `row` with columns 0..row, as far as the packing has them.
  void (*read_row)(const double* sums, Packing packing, int row, WideOut out);
};

struct ProductKernels {
  // Plain fused multiply-adds within a tile; tiles are added in double-double.
  ProductKernel fast;
  // Error-free products and sums, on careful tiles.
  ProductKernel careful;
};
GRAMIAN_DISPATCH(ProductKernels, product_kernels)

// The running sums over many tiles. Careful tiles need the careful kernel.
class ProductSums {
 public:
  ProductSums(int columns, const ProductKernel& kernel, Packing packing = {})
      : kernel_(kernel), packing_(packing), sums_(zeros(kernel.scratch_size(columns, packing))) {}

  void add(const Tile& tile) { kernel_.add(tile, packing_, sums_.data()); }
  void read_row(int row, WideOut out) const { kernel_.read_row(sums_.data(), packing_, row, out); }
  void clear() { std::fill(sums_.begin(), sums_.end(), 0.0); }

 private:
  const ProductKernel& kernel_;
  Packing packing_;
  Array<double> sums_;
};

}  // namespace gramian
