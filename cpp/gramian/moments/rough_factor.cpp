#include "gramian/moments/rough_factor.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/multiply.hpp"

namespace gramian {

std::vector<double> unit_scales(const Moments& moments) {
  std::vector<double> scales(moments.variables());
  for (int j = 0; j < moments.variables(); ++j) {
    const double squares = moments.cross.diagonal(j).hi;
    scales[j] = squares > 0 ? 1 / std::sqrt(squares) : 0;
  }
  return scales;
}

double RoughFit::size() const {
  double sum = 1;
  for (double slope : slopes) sum += square(slope);
  return sum;
}

RoughFactor::RoughFactor(const Moments& moments, std::vector<double> scales,
                         double least_eigenvalue, int threads, int most_skipped)
    : moments_(moments),
      scales_(std::move(scales)),
      pivot_scales_(scales_.begin(), scales_.begin() + moments.terms),
      threads_(threads),
      cholesky_(moments.cross, pivot_scales_, least_eigenvalue, threads, most_skipped) {
  for (int j : cholesky_.skipped()) pivot_scales_[j] = 0;
}

double RoughFactor::squares(int variable) const {
  return moments_.cross.diagonal(variable).hi * scales_[variable] * scales_[variable];
}

RoughFit RoughFactor::regress(int variable) const {
  const int terms = moments_.terms, before = std::min(variable, terms);
  RoughFit fit{std::vector<double>(terms), squares(variable)};
  for (int j = 0; j < before; ++j) fit.slopes[j] = product(variable, j);
  cholesky_.forward(fit.slopes);
  std::fill(fit.slopes.begin() + before, fit.slopes.end(), 0.0);
  for (double value : fit.slopes) fit.unexplained -= square(value);
  cholesky_.backward(fit.slopes);
  checkpoint(std::int64_t{2} * terms * terms);
  return fit;
}

std::vector<int> RoughFactor::nearly_fitted_targets(double least) const {
  const int terms = moments_.terms, targets = moments_.targets;
  std::vector<int> found;
  const auto judge = [&](int variable, const RoughFit& fit) {
    if (scales_[variable] > 0 && !(fit.unexplained >= least * fit.size()))
      found.push_back(variable);
  };
  if (!cholesky_.pays_to_invert(targets)) {
    for (int y = terms; y < terms + targets; ++y) judge(y, regress(y));
    return found;
  }
  Matrix products(targets, terms);
  for (int y = 0; y < targets; ++y) {
    for (int j = 0; j < terms; ++j) products[y][j] = product(terms + y, j);
  }
  const Matrix slopes = times_transpose(products, cholesky_.inverse(), threads_);
  for (int y = 0; y < targets; ++y) {
    RoughFit fit{{slopes[y], slopes[y] + terms}, squares(terms + y)};
    for (int j = 0; j < terms; ++j) fit.unexplained -= products[y][j] * slopes[y][j];
    judge(terms + y, fit);
  }
  return found;
}

}  // namespace gramian
