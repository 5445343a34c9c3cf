// Takes the means out of the normal equations without ever forming uncentred sums.
#pragma once

#include "gramian/solve/penalty.hpp"

namespace gramian {

// Every variable is regressed on one column, the anchor, and the rest of the fit is made on what
// is left. With an intercept the anchor is the column of ones, and this is centring. Without one
// it is the term whose mean is largest against its spread: a constant, if there is one.
class Reduction {
 public:
  static constexpr int kOnes = -1, kNone = -2;  // None: every term is all zeros.

  // `moments` must outlive this. The ridge is added to each term's sum of squares.
  Reduction(const Moments& moments, bool intercept, const Penalty& penalty);

  int anchor() const { return anchor_; }
  Wide anchor_squares() const { return anchor_squares_; }
  // A variable's coefficient on the anchor, and the mean of what is left of it.
  const WideArray& loadings() const { return anchor_ == kOnes ? moments_.mean : loadings_; }
  Wide offset(int j) const { return anchor_ == kOnes ? Wide{} : offsets_[j]; }
  // The sums of products of what is left. Without an intercept, the column of ones follows the
  // targets as one more variable, so that it can be looked for in the span of the terms.
  const Symmetric& cross() const { return cross_.order() > 0 ? cross_ : moments_.cross; }

 private:
  void reduce_without_intercept();

  const Moments& moments_;
  int anchor_ = kOnes;
  Wide anchor_squares_;
  WideArray loadings_, offsets_;
  Symmetric cross_;
};

}  // namespace gramian
