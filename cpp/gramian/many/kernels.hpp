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

// A block of windows in each lane, whose numbers lie side by side. A lane's rows are `tail` rows
// and then one for each step. The window of step j holds the rows of the first j + 1 steps, the
// middle, and the tail less its first j rows. Absent rows fill the steps at which none enters or
// none leaves, which lets windows of any lengths share a sweep.
struct Sweep {
  static constexpr int kStrip = 32;

  int steps, tail;
  ExactRows rows;
  // The middles' sums, their shifts and their sums of discounts. Null if no lane has a middle.
  WideIn middle;
  const double* decays;  // What each step multiplies the older weights by. Null without a halflife.
  // For each step, its fit less `origin`, or -1 if it has none.
  const std::int32_t* fits;
  std::int64_t origin;
  const std::uint8_t* doubtful;  // For each step, whether a careful sweep should solve it.
  double* scratch;               // For sets() sets.
  double* sheet;                 // For the figures of kStrip steps.

  GRAMIAN_INLINE int strips() const { return (tail > steps ? tail : steps) / kStrip + 1; }
  GRAMIAN_INLINE int sets() const { return strips() + kStrip + 5; }
};

struct WindowKernels {
  int lanes;
  // These return how many fits they left in doubt.
  int (*fast)(const Sweep& sweep, ManyResults& results);
  int (*careful)(const Sweep& sweep, ManyResults& results);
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
  // A slot's sums, in the order of model.hpp.
  void (*read)(const GroupTable& table, int slot, Wide* sums);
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
