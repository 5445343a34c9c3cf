// Planes through as few random rows as determine one.
//
// A row that adds nothing to those before it is passed over rather than the whole draw thrown away
// (Koller and Stahel, 2017), so a column that is nearly always 0 costs time but never a trial.
#pragma once

#include "gramian/numeric/random.hpp"
#include "gramian/robust/excerpt.hpp"
#include "gramian/robust/frame.hpp"

namespace gramian::robust {

class Elemental {
 public:
  Elemental(const Block& block, const Frame& frame);

  // Goes through the rows in random order, until it has used `wanted` or looked at `most`.
  // Returns the number used.
  int draw(Random& random, int wanted, int most);

  Plane plane() const;
  // The changes to a target's coefficients that would move the fit at none of the rows looked at.
  Matrix free_directions() const;

 private:
  bool pass_through(const double* row);
  Matrix in_users_units(int first, int count) const;

  const Frame& frame_;
  const int width_;
  Matrix rows_;  // In the frame's units, so that pivots compare. The last is the origin.
  std::vector<int> order_;
  // The plane's rows, then `free_` directions in which it can still move.
  Matrix vectors_;
  int free_ = 0;
  std::vector<double> products_;
};

}  // namespace gramian::robust
