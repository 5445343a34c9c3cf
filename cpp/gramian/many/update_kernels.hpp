// The SIMD kernels of Updater. A row is z = sqrt(w) (1, variables - shifts), less its first entry
// if there is no intercept.
#pragma once

#include "gramian/many/kernels.hpp"

namespace gramian {

// The sizes of the arrays for a run of windows, most of them padded to whole registers.
struct RunShape {
  GRAMIAN_INLINE static int padded(int count) {
    return (count + kMaxLanes - 1) / kMaxLanes * kMaxLanes;
  }

  GRAMIAN_INLINE RunShape(const ManyModel& model, int count)
      : windows(count),
        lanes(padded(count)),
        entries(model.parameters() + model.targets),
        width(padded(entries + 1)),
        extras(padded(lanes + count - 1)) {}

  // The doubles in the kernel's matrices, and in the vectors that it has for each lane.
  GRAMIAN_INLINE std::ptrdiff_t scratch() const {
    const std::ptrdiff_t side = width + extras + 2 * kMaxLanes;
    return 4 * side * side + kMaxLanes * (lanes + 4) * side;
  }

  int windows;
  std::ptrdiff_t lanes;   // Of a figure.
  int entries;            // Of z.
  std::ptrdiff_t width;   // Of z, with at least one entry to spare.
  std::ptrdiff_t extras;  // The rows that are not shared.
};

// Window i holds the shared rows, and the windows - 1 extra rows from the i-th on.
struct RunOfWindows {
  RunShape shape;
  // The shared rows' sum of z z', of which the upper triangle is enough without low words.
  WideIn sums;
  // Entry j of extra row i is at j * shape.extras + i. Padding is 0.
  // If these and the sums have low words, the parameters are refined.
  WideIn extras;
  double chain;  // No sum was rounded more often.
  WideIn shifts;
  const double* rounding;
  double* scratch;
  double* sheet;  // Figure f of window i is at f * shape.lanes + i. The caller fills in nobs.
};

struct UpdateKernels {
  static constexpr int kMostRows = 64;

  // to[i * row_stride + j * entry_stride] = entry j of row i, for i < count <= kMostRows.
  // to.lo may be null.
  void (*stage)(const ManyModel& model, const ExactRows& from, WideIn shifts, int count, WideOut to,
                std::ptrdiff_t row_stride, std::ptrdiff_t entry_stride);
  // Adds the upper triangle of z z' for `count` rows of shape.width entries: in double-double,
  // unless sums.lo is null.
  void (*add)(const RunShape& shape, WideIn rows, int count, WideOut sums, double* scratch);
  // Gives each window the status ok or doubtful. Or, where refinement would not help either,
  // writes nothing and returns false.
  bool (*solve)(const ManyModel& model, const RunOfWindows& run);
};
GRAMIAN_DISPATCH(UpdateKernels, update_kernels)

}  // namespace gramian
