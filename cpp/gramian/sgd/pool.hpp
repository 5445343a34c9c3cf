// A column's own scale is a poor guess at its next entry while it has only a few. Steps in those
// units would fit a row with a tiny entry by a huge coefficient. So such rare columns share a
// scale, which is a floor under their sums of squares and fades as their entries add up.
#pragma once

#include "gramian/sgd/rows.hpp"

namespace gramian::sgd {

struct Pool {
  static constexpr int kFewest = 16, kMost = 256;

  // Takes in a sample of the rare columns, in place of its oldest.
  void add(const Summary& seen, bool sparse);
  // The peak that this share of them exceed, or 0 if there are too few.
  double exceeded_by(double share) const;
  // A high quantile follows the mean square even of heavy-tailed entries, and unlike it is not
  // moved by a few columns in other units.
  double high() const { return exceeded_by(1.0 / kFewest); }
  // 0 if the rare columns are too few, or too unlike, to have a scale in common.
  double floor() const;

  std::vector<double> peaks;  // The largest entry of each.
};

}  // namespace gramian::sgd
