// Planes through as few random rows as determine one.
//
// A row that adds nothing to those before it is passed over rather than the whole draw thrown away
// (Koller and Stahel, 2017), so a column that is nearly always 0 costs time but never a trial.
#pragma once

#include "gramian/base/random.hpp"
#include "gramian/robust/coordinates.hpp"
#include "gramian/robust/echelon.hpp"
#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

class Elemental {
 public:
  // Both must outlive this.
  Elemental(const ExcerptBlock& block, const Coordinates& coordinates);
  Elemental(const Elemental&) = delete;

  // Goes through the rows in random order, until it has used `wanted` or looked at `most`.
  // Returns the number used. It begins with the rows `first`.
  int draw(Random& random, int wanted, int most, std::span<const int> first = {});
  // Planes through `rank` rows each. They depend on `random` alone, not on earlier draws.
  std::vector<Hyperplane> draw_planes(Random random, int count, int rank);

  // The changes to a target's coefficients that would move the fit at none of the rows looked at.
  Matrix free_directions() const;

 private:
  int pick(Random& random, int place);
  Hyperplane plane() const;
  void add_regular_planes(Random& random, std::vector<Hyperplane>& planes);
  void read_slot(int slot, double sign, double* coefficients) const;

  const ExcerptBlock& block_;
  const Coordinates& coordinates_;
  const std::vector<double> origin_;
  std::vector<double> gains_;  // To the coordinates' units, so that pivots compare.
  std::vector<int> order_, columns_;
  AlignedVector storage_, systems_;
  Echelon echelon_;
};

}  // namespace gramian::robust
