// Passes over long rows of floats, straight from a C-order array or a view of one. A tile would
// transpose them, which costs more than all the arithmetic.
#pragma once

#include <optional>

#include "gramian/input/tile_reader.hpp"
#include "gramian/sgd/row_passes.hpp"

namespace gramian::sgd {

struct Slab {
  Strided values;
  std::ptrdiff_t step;  // From one column to the next, in bytes.
  bool single;
  int width;
  WideIn shifts;
};

// Each column's DeviationSums, as an array for each field.
struct DeviationArrays {
  double *sums, *squares, *peaks, *entries;
};

// Both take the rows' y and weights from a tile that has no X.
struct RowMajorKernels {
  void (*survey)(const Slab& x, const Tile& rest, DeviationArrays out);
  // Adds to a Slope's gradient, and returns the loss.
  double (*slope)(const Slab& x, const Tile& rest, const double* coef, bool with_y,
                  double* gradient);
};

class RowMajor {
 public:
  // Empty unless the layout suits the kernels.
  static std::optional<RowMajor> of(const Data& data);

  // Empty if the rows hold anything unusual, which is for a TileReader to judge.
  std::optional<Survey> survey(WideIn shifts, Range rows) const;

  // For rows that could be surveyed. One serves one thread.
  class Reader {
   public:
    Reader(const RowMajor& rows, const Centre& centre);
    void expect_jump(std::int64_t end, std::int64_t next) { rest_.expect_jump(end, next); }
    Tally add(Range rows, const Vector& coef, bool with_y, Slope& out);

   private:
    const RowMajor& rows_;
    WideIn shifts_;
    TileReader rest_;
  };

 private:
  RowMajor(const Data& data, std::ptrdiff_t step);
  Slab slab(WideIn shifts, std::int64_t first) const;
  int tile_rows() const;

  Data rest_;  // The rows without X.
  Slab x_;
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::RowMajorKernels, row_major_kernels)
}
