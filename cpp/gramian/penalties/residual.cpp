#include "gramian/penalties/residual.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/input/element.hpp"

namespace gramian {
namespace {

// A term whose mean is R spreads from 0 costs the sums the digits of R^2. With a weight of 1/R for
// the means, it costs those of R, and so does a constant that centred terms add up to.
Wide weight_of_means(const Moments& moments) {
  double offset = 0;
  for (int j = 0; j < moments.terms; ++j) {
    const double spread = std::sqrt(moments.cross.diagonal(j).hi) / std::sqrt(moments.weight.hi);
    if (spread > 0) offset = std::max(offset, std::abs(moments.mean[j].hi) / spread);
  }
  return offset < 1e5 ? moments.weight : Wide{moments.weight.hi / std::min(offset, 1e20)};
}

}  // namespace

Residual::Residual(const Moments& moments, int target, bool intercept)
    : moments_(moments),
      root_(moments.cross.root()),
      target_(moments.terms + target),
      intercept_(intercept),
      mean_weight_(intercept ? Wide{} : weight_of_means(moments)),
      rows_(moments.variables()),
      places_(root_ ? moments.variables() : 0, -1),
      values_(root_ ? root_->stride() : moments.terms) {}

WideIn Residual::row_of(int variable) {
  if (root_) return root_->column(variable);
  WideArray& row = rows_[variable];
  if (row.size() == 0) {
    row = WideArray(moments_.terms);
    for (int j = 0; j < moments_.terms; ++j) row.set(j, moments_.cross(variable, j));
  }
  return row.begin();
}

void Residual::set(std::span<const int> terms, WideIn coefficients, std::optional<Wide> mean) {
  const WideIn target = row_of(target_);
  std::copy_n(target.hi, values_.size(), values_.begin().hi);
  std::copy_n(target.lo, values_.size(), values_.begin().lo);
  mean_ = moments_.mean[target_];
  for (int k = 0; k < std::ssize(terms); ++k) {
    add_scaled(values_.begin(), -coefficients[k], row_of(terms[k]), values_.size());
    mean_ -= coefficients[k] * moments_.mean[terms[k]];
    checkpoint(20 * values_.size());
  }
  mean_ = mean.value_or(mean_);
  if (root_) {
    squares_ = dot(values_.begin(), values_.begin(), values_.size());
    return;
  }
  // r'r = y'y - b'X'y - b'X'r
  squares_ = moments_.cross.diagonal(target_);
  for (int k = 0; k < std::ssize(terms); ++k) {
    squares_ -= coefficients[k] * (target[terms[k]] + values_[terms[k]]);
  }
}

Wide Residual::centred_squares() const { return squares_.hi > 0 ? squares_ : Wide{}; }

// What the means add to a sum of products.
Wide Residual::of_means(int variable, int other) const {
  return intercept_ ? Wide{} : mean_weight_ * moments_.mean[variable] * moments_.mean[other];
}

Wide Residual::of_mean_residual(int term) const {
  return intercept_ ? Wide{} : moments_.weight * moments_.mean[term] * mean_;
}

Wide Residual::product_with(int term) const {
  const Wide centred =
      root_ ? dot(root_->column(term), values_.begin(), values_.size()) : values_[term];
  return centred + of_mean_residual(term);
}

double Residual::bound_with(int term) const {
  if (!root_) return std::abs(product_with(term).hi);
  const double centred =
      residual_kernels().plain_dot(root_->column(term).hi, values_.begin().hi, root_->stride());
  const double error = 0x1p-52 * root_->stride() * std::sqrt(moments_.cross.diagonal(term).hi) *
                       std::sqrt(squares_.hi);
  return std::abs(centred + of_mean_residual(term).hi) + error;
}

Wide Residual::squares_of(int variable) const {
  return moments_.cross.diagonal(variable) + of_means(variable, variable);
}

Wide Residual::between(int term, int other) {
  if (!root_) return row_of(term)[other] + of_means(term, other);
  for (const int variable : {term, other}) {
    if (places_[variable] >= 0) continue;
    places_[variable] = used_++;
    rows_[variable] = WideArray(used_);
    std::fill_n(rows_[variable].begin().hi, used_, kNaN);
  }
  if (places_[term] < places_[other]) std::swap(term, other);
  const WideOut entry = rows_[term].begin() + places_[other];
  if (std::isnan(*entry.hi)) {
    entry.set(
        0, dot(root_->column(term), root_->column(other), root_->stride()) + of_means(term, other));
  }
  return entry[0];
}

}  // namespace gramian
