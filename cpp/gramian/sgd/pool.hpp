// A column's own scale is a poor guess at its next entry while it has only a few. Steps in those
// units would fit a row with a tiny entry by a huge coefficient. So such rare columns share a
// scale, which is a floor under their sums of squares and fades as their entries add up.
#pragma once

#include "gramian/sgd/scales.hpp"

namespace gramian::sgd {

struct Pool {
  // Takes in a sample of the rare columns, in place of its oldest. Returns their floor, which is 0
  // if they are too few, or too unlike, to have a scale in common.
  Floor add(const Scales& seen);

  Vector peaks;  // The largest entry of each column in the sample.
};

}  // namespace gramian::sgd
