// Linear combinations of float columns straight from the caller's memory. With one multiply-add
// for each value, a copy into a tile would cost more than all the arithmetic.
#pragma once

#include <optional>
#include <span>

#include "gramian/base/wide_array.hpp"
#include "gramian/input/data.hpp"

namespace gramian {

// Columns of one type that are read together.
struct DirectRun {
  bool single;        // float32, not float64.
  bool side_by_side;  // As in a C-order array. Else each column is packed.
  int first, width;
  std::ptrdiff_t row_stride;
  int first_start;  // Its place in the list of where columns start.

  GRAMIAN_INLINE const std::byte* start(const std::byte* const* starts, int j) const {
    return side_by_side ? starts[0] + j * (single ? 4 : 8) : starts[j];
  }
};

// For each of a run's columns: where it starts, and its effect, slope * (value - shift). Of columns
// that lie side by side, only the first has its start listed.
struct DirectTerms {
  const std::byte* const* columns;
  const double *slopes, *shifts;
};

struct DirectKernels {
  static constexpr int kMaxFaults = 256;

  // Adds the effects in each row to its sum; the run that is first writes them.
  void (*add)(const DirectRun& run, const DirectTerms& terms, std::int64_t first_row, int rows,
              double* sums);
  // out = sums + level. Lists the rows where that is not finite, and returns their number;
  // or kMaxFaults if there are too many.
  int (*finish)(const double* sums, int rows, Wide level, double* out, int* faults);
};
GRAMIAN_DISPATCH(DirectKernels, direct_kernels)

class DirectCombination {
 public:
  // Empty unless every variable's layout suits the kernels.
  static std::optional<DirectCombination> of(const Data& data);

  int variables() const { return runs_.empty() ? 0 : runs_.back().first + runs_.back().width; }

  // out[i] = level + the sum of slopes[j] * (variable j - shifts[j]), for the rows [begin, end).
  // Returns where it stopped: early at anything unusual, which is for a TileReader to judge.
  std::int64_t write(std::int64_t begin, std::int64_t end, const double* slopes, WideIn shifts,
                     Wide level, double* out) const;

 private:
  explicit DirectCombination(bool drop_missing) : drop_missing_(drop_missing) {}

  // Takes `width` more variables, each `gap` bytes past the one before. False if they do not suit.
  bool append(Type type, Strided first, int width, std::ptrdiff_t gap);
  bool is_dropped(std::int64_t row) const;

  bool drop_missing_;
  std::vector<DirectRun> runs_;
  std::vector<const std::byte*> columns_;
};

}  // namespace gramian
