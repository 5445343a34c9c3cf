// A regression whose terms and residuals are combinations of the data's columns. With instruments,
// the scores take the fitted terms, and the residuals the actual ones.
#pragma once

#include <vector>

#include "gramian/base/matrix.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

struct Recast {
  // What to shift the data's variables by: all the high words, then all the low ones.
  std::vector<double> shifts;
  // Each row combines the columns of such a tile into one of the regression's tile: column 0, the
  // terms about their means, and each target's residuals.
  Matrix high, low;
  // The largest ratio of the parts' sums of squares to that of their combination.
  double in_terms = 1, in_residuals = 1;

  int variables() const { return static_cast<int>(shifts.size() / 2); }
  WideIn centre() const { return {shifts.data(), shifts.data() + variables()}; }
  // Whether its shapes are those for a regression of so many terms and targets.
  bool gives(int regression_variables) const;
  // Whether doubles would lose digits, in terms that have this variance inflation factor.
  bool cancels(double inflation) const;
  // In double-double, if the tiles have low words.
  void apply(const Tile& given, const Tile& out) const;
};

}  // namespace gramian
