// The SIMD kernels of rolling and grouped fits. Each has a fast and a careful version.
#pragma once

#include "gramian/base/wide_array.hpp"
#include "gramian/many/results.hpp"

namespace gramian {

// Variable j of row i is values[j * stride + i], plus the same entry of `low` unless that is null.
// An absent row has finite values and a weight of 0.
struct ExactRows {
  const double *weights, *values, *low;
  std::ptrdiff_t stride;
  bool unweighted = false;  // Every weight is 1.
};

// The doubles of scratch space that a kernel takes if it keeps `sets` sets of sums.
inline std::size_t lane_scratch_size(const ManyModel& model, int sets) {
  return std::size_t{2} * kMaxLanes *
         ((sets + 2) * sum_count(model.variables()) + 16 * model.variables());
}

// Consecutive blocks of windows in each lane. Every number here is kLanes doubles side by side.
// A lane's rows are `tail` rows and then its blocks'. Window j of a block is the block's first
// j + 1 rows, its middle, and the `tail` rows before the block less the first j.
struct Sweep {
  static constexpr int kStrip = 32;

  int block, blocks, tail;
  ExactRows rows;
  // The middle's sums and then their shifts, for a sweep of one block; else null.
  WideIn middle;
  std::int64_t first;  // Lane 0's first window. Each lane's follow those of the one before.
  double* scratch;     // For sets() sets.
  double* sheet;       // For the figures of kStrip steps.

  GRAMIAN_INLINE int strips() const { return (tail > block ? tail : block) / kStrip + 1; }
  GRAMIAN_INLINE int sets() const { return strips() + kStrip + 5; }
};

struct WindowKernels {
  int lanes;
  // to[i * lanes + lane] = from[lane * stride + i]
  void (*interleave)(const double* from, std::ptrdiff_t stride, int count, double* to);
  void (*fast)(const Sweep& sweep, ManyResults& results);
  // After `fast`, for the steps at which it left a doubt.
  void (*careful)(const Sweep& sweep, ManyResults& results);
};
GRAMIAN_DISPATCH(WindowKernels, window_kernels)

// Wide rows wait here, so that each group's sums take in several of them at one visit.
struct Backlog {
  static constexpr int kRows = 2048;

  // Of z = (1, variables - shifts), or of its low words, which follow it if the sums are careful.
  GRAMIAN_INLINE static int width(int variables) {
    return (variables + kMaxLanes) / kMaxLanes * kMaxLanes;
  }

  int count = 0;
  double* rows = nullptr;         // Padded with zeros, and followed by a spare double.
  std::int32_t* first = nullptr;  // For each slot, -1 between calls.
  double weights[kRows];
  std::int32_t slots[kRows];
};

// The sums and shifts of some groups, a group after another.
struct GroupTable {
  int size, variables;
  bool sorted;  // Whether a group's rows come together.
  double* sums;
  const double* shifts;  // Followed by kMaxLanes spare doubles.
};

struct GroupKernel {
  // The doubles in a group's sums.
  int (*record_size)(int variables);
  // Adds row rows[i] to group slots[i], for i < count, or leaves it in the backlog.
  void (*add)(const GroupTable& table, const ExactRows& from, const std::int32_t* rows,
              const std::int32_t* slots, int count, Backlog& backlog);
  // Adds what waits. When that happens makes no difference to the sums.
  void (*settle)(const GroupTable& table, Backlog& backlog);
  void (*merge)(double* sums, const double* more, std::size_t doubles);
  // The most rows that any group's sums hold.
  double (*most_rows)(const GroupTable& table);
  // Writes slot i as fit fits[i]. No sum was rounded more than `chain` times. `scratch` is for one
  // set, and `sheet` for the figures of one step.
  void (*solve)(const GroupTable& table, const std::int32_t* fits, int count, double chain,
                double* scratch, double* sheet, ManyResults& results);
};

struct GroupKernels {
  GroupKernel fast, careful;
  int narrow;  // Up to so many variables, no row waits.
  // Lists the i < count whose codes[i] - least, their slot, is in [0, size). Returns how many.
  int (*pick)(const std::int32_t* codes, int count, std::int32_t least, std::int32_t size,
              std::int32_t* rows, std::int32_t* slots);
};
GRAMIAN_DISPATCH(GroupKernels, group_kernels)

}  // namespace gramian
