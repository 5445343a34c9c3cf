// Makes an effect's constant and slopes orthogonal within each level, so that each of its
// parameters is a sum over a norm.
#pragma once

#include "gramian/absorb/cells.hpp"

namespace gramian {

class LevelBasis {
 public:
  // Changes the cells' slopes from `first_slope` on, and the effect's sums to match.
  LevelBasis(GroupedCells& cells, const Effect& effect, int index, int first_slope, int counts);

  // By component, and then by level. 0 for a parameter that the level's rows do not determine.
  const Array<double>& inverse_norms() const { return inverse_norms_; }
  // Turns the effect's tables of parameters back into those of the variables as they were given.
  void restore() const;

 private:
  // Component `later` has lost `shares` times component `earlier`, level by level.
  struct Step {
    int later, earlier;
    Array<double> shares;
  };

  const Effect& effect_;
  Array<double> inverse_norms_;
  std::vector<Step> steps_;
};

}  // namespace gramian
