#include "gramian/solve/reduction.hpp"

#include <algorithm>

#include "gramian/input/data.hpp"

namespace gramian {

Reduction::Reduction(const Moments& moments, bool intercept, const Penalty& penalty)
    : moments_(moments), anchor_squares_(moments.weight) {
  if (intercept && penalty.ridge == 0) return;
  cross_ = Symmetric(moments.variables() + !intercept, moments.cross.packing());
  const WideArray& packed = moments.cross.packed();
  add_scaled(cross_.packed().begin(), Wide{1}, packed.begin(), packed.size());
  for (int j = 0; j < moments.terms; ++j) {
    cross_.set(j, j, cross_(j, j) + penalty.ridge_on(moments, j));
  }
  if (!intercept) reduce_without_intercept();
}

// The uncentred sums are M + W u u', for centred sums M and means u. With m = M's column at the
// anchor a, A = M_aa + W u_a^2 and e = u - m u_a / M_aa, eliminating the anchor leaves
//   (M - m m' / M_aa) + e e' W M_aa / A.
// Both parts are positive semidefinite and, by the choice of anchor, no larger than M.
void Reduction::reduce_without_intercept() {
  const int count = cross_.order();
  WideArray means(count), column(count);
  for (int j = 0; j < count; ++j) means.set(j, j < count - 1 ? moments_.mean[j] : Wide{1});
  anchor_ = kNone;
  double best = -1;
  for (int j = 0; j < moments_.terms; ++j) {
    const double ratio = std::abs(means[j].hi) / std::sqrt(cross_(j, j).hi);  // NaN for zeros.
    if (ratio > best) anchor_ = j, best = ratio;
  }
  loadings_ = WideArray(count);
  offsets_ = means;
  const Wide weight = moments_.weight;
  if (anchor_ == kNone) return cross_.add_outer(weight, means.begin(), means.begin());

  const Wide centred = cross_(anchor_, anchor_), mean = means[anchor_];
  anchor_squares_ = centred + weight * mean * mean;
  if (anchor_squares_.hi < Moments::kSmallest) throw BadValue::magnitude(anchor_, moments_.terms);
  const Wide share = centred / anchor_squares_;
  WideArray slopes(count), gaps(count);
  for (int j = 0; j < count; ++j) {
    column.set(j, cross_(j, anchor_));
    loadings_.set(j, (column[j] + weight * mean * means[j]) / anchor_squares_);
    if (centred.hi > 0) slopes.set(j, column[j] / centred);
    gaps.set(j, means[j] - slopes[j] * mean);
    offsets_.set(j, gaps[j] * share);
  }
  cross_.add_outer(Wide{-1}, slopes.begin(), column.begin());
  cross_.add_outer(weight, offsets_.begin(), gaps.begin());
  for (int j = 0; j < count; ++j) cross_.set(j, anchor_, {});
  loadings_.set(anchor_, Wide{1});
  offsets_.set(anchor_, {});
}

}  // namespace gramian
