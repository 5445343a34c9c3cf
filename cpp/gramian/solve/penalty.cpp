#include "gramian/solve/penalty.hpp"

namespace gramian {

Wide Penalty::scale(const Moments& moments, int term) const {
  if (!standardize) return {1};
  const Wide squares = moments.cross.diagonal(term);
  // Scaling would turn the rounding errors of a constant into a predictor.
  if (squares.hi <= square(moments.noise(term))) return {1};
  return square_root(squares) / square_root(moments.weight);
}

Wide Penalty::ridge_on(const Moments& moments, int term) const {
  const Wide s = scale(moments, term);
  return Wide{ridge} * s * s;
}

}  // namespace gramian
