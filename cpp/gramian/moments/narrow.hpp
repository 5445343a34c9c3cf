// The fast kernel for a few float columns. It skips the tile: values go from the caller's memory
// to running sums in registers, so all the arithmetic hides behind the reading.
#pragma once

#include <optional>

#include "gramian/moments/decorrelation.hpp"

namespace gramian {

struct NarrowRows {
  static constexpr int kMaxVariables = 6;
  static constexpr int kTotals = 32;  // The triangle of the variables and the ones, padded.

  struct Packed {
    const std::byte* data;
    bool single;  // float32, not float64.
  };

  int variables = 0;
  // If set, all the variables but the last are side by side in rows this far apart.
  std::ptrdiff_t row_stride = 0;
  Packed columns[kMaxVariables]{};
  Packed weights{};

  // A decorrelation, laid out by variable. Every entry is 0 where it has none.
  bool decorrelated = false;
  Substitution substitutions[kMaxVariables]{};
  double slopes[kMaxVariables][kMaxVariables]{};
};

struct NarrowKernels {
  // Adds whole batches of rows to the packed triangle `totals` and to `tally`, and returns where
  // it stopped: early at anything unusual, such as a NaN, which is for a TileReader to judge.
  std::int64_t (*sum)(const NarrowRows& rows, std::int64_t begin, std::int64_t end, WideIn shifts,
                      WideOut totals, Tally& tally, double& largest_row);
};
GRAMIAN_DISPATCH(NarrowKernels, narrow_kernels)

class NarrowSums {
 public:
  // Empty unless the data's width and layout suit the kernel.
  static std::optional<NarrowSums> of(const Data& data, const Decorrelation& decorrelation);

  // Starts afresh on the rows from `begin`, and returns the first that it left.
  std::int64_t sum(std::int64_t begin, std::int64_t end, WideIn shifts, Tally& tally,
                   double& largest_row);
  // Adds its sums to a row of those that ProductSums would give for a tile.
  void add_row(int row, WideOut out) const;

 private:
  NarrowRows rows_;
  double hi_[NarrowRows::kTotals]{}, lo_[NarrowRows::kTotals]{};
};

}  // namespace gramian
