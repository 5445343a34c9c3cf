// The factors L D L' of a symmetric matrix that gains and loses rows, in double-double.
#pragma once

#include <vector>

#include "gramian/base/wide_array.hpp"

namespace gramian {

class UpdatedFactor {
 public:
  int order() const { return static_cast<int>(pivots_.size()); }
  // What the rows before it leave of a row's diagonal entry.
  double pivot(int row) const { return pivots_[row].hi; }

  // Adds a last row, given its entries before the diagonal and that on it. Its pivot is raised to
  // `least_pivot`; the result says whether it was above that already.
  bool append(WideArray entries, Wide diagonal, double least_pivot);
  void remove(int row);
  void solve(WideArray& v) const;  // In place.

 private:
  // The entries of a column of L below its diagonal, which is 1.
  struct Below {
    std::vector<double> hi, lo;

    std::ptrdiff_t size() const { return std::ssize(hi); }
    WideOut begin() { return {hi.data(), lo.data()}; }
    WideIn begin() const { return {hi.data(), lo.data()}; }
  };

  void forward(WideArray& v) const;

  std::vector<Below> columns_;
  std::vector<Wide> pivots_;
};

}  // namespace gramian
