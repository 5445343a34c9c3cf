// Linear combinations of float columns straight from the caller's memory. With one multiply-add
// for each value, a copy into a tile would cost more than all the arithmetic.
#pragma once

#include <optional>
#include <span>

#include "gramian/input/data.hpp"
#include "gramian/numeric/wide_array.hpp"

namespace gramian {

// Columns of one type that are read together.
struct DirectRun {
  // Memory is quickest when read as a few streams at once.
  static constexpr int kMaxPacked = 8;

  bool single;  // float32, not float64.
  int first, width;
  // If set, the columns lie side by side from columns[0], in rows this far apart. Else each is
  // packed.
  std::ptrdiff_t row_stride;
  const std::byte* columns[kMaxPacked];
};

// `rows` is at least kMaxLanes. `sums` has room for whole batches, and its last is that of the last
// rows, so it may repeat some.
struct DirectKernels {
  // Adds to each row's sum, or if `fresh` writes, slopes[j] * (value j - shifts[j]) for each
  // column.
  void (*add)(const DirectRun& run, std::int64_t first_row, int rows, const double* slopes,
              WideIn shifts, bool fresh, double* sums);
  // out = sums + level. False if that is not all finite.
  bool (*finish)(const double* sums, int rows, Wide level, double* out);
};
GRAMIAN_DISPATCH(DirectKernels, direct_kernels)

class DirectCombination {
 public:
  // Empty unless every variable's layout suits the kernels.
  static std::optional<DirectCombination> of(const Data& data);

  // out[i] = level + the sum of slopes[j] * (variable j - shifts[j]), for the rows [begin, end).
  // Returns where it stopped: early at anything unusual, which is for a TileReader to judge.
  std::int64_t write(std::int64_t begin, std::int64_t end, const double* slopes, WideIn shifts,
                     Wide level, double* out) const;

 private:
  bool take(std::span<const Column> columns, int variable);

  std::vector<DirectRun> runs_;
};

}  // namespace gramian
