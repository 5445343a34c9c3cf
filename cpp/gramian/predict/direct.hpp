// Linear combinations of float columns straight from the caller's memory. With one multiply-add
// for each value, a copy into a tile would cost more than all the arithmetic.
#pragma once

#include <optional>
#include <span>

#include "gramian/input/data.hpp"
#include "gramian/numeric/wide_array.hpp"

namespace gramian {

struct DirectKernels {
  // sums[i] += the sum of slopes[j] * (value(i, j) - shifts[j]) over `width` columns that lie side
  // by side, or over one packed column. `rows` is a multiple of kMaxLanes.
  void (*add)(bool single, const Strided& from, int rows, int width, const double* slopes,
              WideIn shifts, double* sums);
  // out = sums + level. False if that is not all finite.
  bool (*finish)(const double* sums, int rows, Wide level, double* out);
};
GRAMIAN_DISPATCH(DirectKernels, direct_kernels)

class DirectCombination {
 public:
  static constexpr int kMaxRows = 4096;

  // Empty unless every variable's layout suits the kernels.
  static std::optional<DirectCombination> of(const Data& data);

  // out[i] = level + the sum of slopes[j] * (variable j - shifts[j]), for `count` rows. False if
  // one holds anything unusual, which is for a TileReader to judge.
  bool write(std::int64_t first, int count, const double* slopes, WideIn shifts, Wide level,
             double* out) const;

 private:
  struct Run {
    Strided values;
    bool single;
    int first, width;
  };

  std::vector<Run> runs_;
};

}  // namespace gramian
