// A target less a combination of a few terms, as the moments know it.
#pragma once

#include <optional>
#include <span>

#include "gramian/moments/moments.hpp"

namespace gramian {

// Moments that are kept as rows are never multiplied out: only the products that are asked for are
// formed. Without an intercept, sums of products are about 0, and otherwise about the means.
class Residual {
 public:
  // `moments` must outlive this.
  Residual(const Moments& moments, int target, bool intercept);

  // Becomes the target less the sum of coefficients[k] times term terms[k].
  // `mean` is its mean, if that is known to more digits than the subtraction would leave.
  void set(std::span<const int> terms, WideIn coefficients, std::optional<Wide> mean = {});

  Wide mean() const { return mean_; }
  Wide centred_squares() const;
  Wide product_with(int term) const;
  // At least the size of that product, and several times as quick for moments kept as rows.
  double bound_with(int term) const;

  // Without an intercept the means act as one more row, with all the weight. The next three give
  // that row less where it would drown the centred sums, and this is the weight they leave out.
  Wide weight_left_out() const { return intercept_ ? Wide{} : moments_.weight - mean_weight_; }
  // The sums of products of two terms, of a term with itself, and of a term with the target.
  Wide between(int term, int other);
  Wide squares_of(int variable) const;
  Wide with_target(int term) { return between(target_, term); }

 private:
  WideIn row_of(int variable);
  Wide of_means(int variable, int other) const;
  Wide of_mean_residual(int term) const;

  const Moments& moments_;
  const Root* const root_;
  const int target_;  // Among the variables.
  const bool intercept_;
  const Wide mean_weight_;

  // By variable, made on first use: its products with all the terms. With a root, those with the
  // variables that were used before it, in order of `places_`, and NaN until they are formed.
  std::vector<WideArray> rows_;
  std::vector<int> places_;
  int used_ = 0;

  // The centred residual's rows if there is a root, and else its products with the terms.
  WideArray values_;
  Wide mean_, squares_;
};

struct ResidualKernels {
  // `length` is a multiple of kMaxLanes.
  double (*plain_dot)(const double* a, const double* b, int length);
};
GRAMIAN_DISPATCH(ResidualKernels, residual_kernels)

}  // namespace gramian
