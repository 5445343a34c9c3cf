// Whitened coordinates in which a category of many levels costs a row one number.
//
// The indicators of the levels are orthogonal, and what is left of the other columns after taking
// out each level's mean is orthogonal to them all (Frisch and Waugh, 1933). So a row has a few
// shared coordinates, which whiten what is left, and one more: 1 / sqrt(weight) of its own level.
#pragma once

#include "gramian/solve/solution.hpp"

namespace gramian {

// Level 0 is that of the rows with no dummy. With an intercept every dummy's coefficient refers to
// it, so its indicator is the first shared coordinate. Without one it keeps its mean.
class LevelAxes {
 public:
  // The category's dummies are the omitted ones, and the term before them.
  LevelAxes(const Solution& solution, const Dummies& omitted);

  int first, count;           // Of all the dummies, among the terms.
  Matrix means;               // For each level, what to take from each column of a tile.
  std::vector<double> gains;  // For each level, its own coordinate.
  // The shared coordinates, as combinations of what is left of a tile's columns. A last row of
  // zeros holds the place of the level's own.
  Matrix axes;
  // The shared columns of a covariance root, with a row for the intercept and for each term. A
  // dummy's row has its gain besides.
  Matrix root;
  bool complete = false;  // Whether the coordinates have the solution's rank. If not, none is set.

  int shared() const { return root.columns(); }
  // As Solution::whitener, with a column for each shared coordinate and then for each dummy.
  Matrix whitener(const Moments& moments) const;

 private:
  std::vector<double> mean_row_;  // The shared coordinates of the row (1, the terms' means).
};

}  // namespace gramian
