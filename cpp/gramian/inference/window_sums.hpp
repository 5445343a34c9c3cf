// The middle of a Newey-West sandwich, in pieces that merge.
//
// Two scores d rows apart share L + 1 - d windows of L + 1 rows. So the sum of the outer products
// of all windows' totals, with zeros before and after the data, is L + 1 times the sum of scores'
// products under Bartlett's weights 1 - d / (L + 1). That is one product a row, whatever L is.
#pragma once

#include "gramian/inference/residual_reader.hpp"
#include "gramian/linalg/products.hpp"

namespace gramian {

// Of some consecutive scores.
struct WindowSums {
  Matrix products;    // Over the windows that lie wholly within them.
  Matrix head, tail;  // The first and last L of them, or all if they are fewer, as rows.
};

class WindowSummer {
 public:
  WindowSummer(int width, int lags);

  // Appends a row whose values lie `step` apart. There must be lags.
  void push(const double* values, std::ptrdiff_t step);
  // Appends a row of the tile `copies` times.
  void add_row(const Tile& scores, int row, double copies);
  void add_tile(const Tile& scores);
  void add_sums(const WindowSums& sums);
  void add_zeros(int rows);
  WindowSums finish();

 private:
  void make_room();
  void flush();
  Matrix held_rows(std::ptrdiff_t count) const;
  double* column(AlignedVector& buffer, int j) const { return buffer.data() + j * stride_; }

  int width_, lags_;
  std::ptrdiff_t capacity_, stride_, held_ = 0;
  AlignedVector rows_, totals_, spans_;  // Column-major; `spans_` is one column.
  ProductSums products_;
  Matrix merged_, head_;
  bool has_head_ = false;
};

}  // namespace gramian
