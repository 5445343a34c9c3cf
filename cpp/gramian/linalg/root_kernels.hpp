// Double-double passes over many short columns, such as a Root's. A sum along one column would
// spend most of its time on adding up the lanes, so a batch of columns shares that work.
#pragma once

#include "gramian/base/wide_array.hpp"

namespace gramian {

// The columns lie end to end, and `length` is a multiple of kMaxLanes.
struct RootKernels {
  // out[j] = column j . v
  void (*dots)(WideIn columns, int count, int length, WideIn v, WideOut out);
  // sum += the sum over j of factors[j] * column j
  void (*combine)(WideIn columns, int count, int length, WideIn factors, WideOut sum);
  // Replaces each column by roots * (column - its weighted mean), and writes that mean and the
  // result's sum of squares. `weight` is roots . roots. Unless `weighted`, the roots are 0 or 1.
  // Sums are taken about the row `heaviest`, which cannot lie far from the mean.
  void (*centre)(WideOut columns, int count, int length, WideIn roots, bool weighted, Wide weight,
                 int heaviest, WideOut means, WideOut squares);
};
GRAMIAN_DISPATCH(RootKernels, root_kernels)

}  // namespace gramian
