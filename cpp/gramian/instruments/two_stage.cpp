#include "gramian/instruments/two_stage.hpp"

#include <algorithm>
#include <stdexcept>

namespace gramian {

TwoStage::TwoStage(const Moments& moments, int endogenous, int instruments, bool intercept,
                   int threads)
    : algebra_(moments, intercept, threads) {
  const int exogenous = moments.terms - endogenous - instruments;
  if (std::min({exogenous, endogenous, instruments}) < 0 || moments.rows == 0) {
    throw std::invalid_argument("the moments are not those of this model");
  }
  x_ = algebra_.variables(0, exogenous);
  e_ = algebra_.variables(exogenous, endogenous);
  z_ = algebra_.variables(exogenous + endogenous, instruments);
  y_ = algebra_.variables(moments.terms, moments.targets);

  const Regressed first = algebra_.regress(x_ + z_, e_);
  v_ = first.residuals;
  f_ = e_;
  for (int j = 0; j < endogenous; ++j) f_[j].subtract(Wide{1}, v_[j]);
  const Regressed second = algebra_.regress(x_ + f_, y_);
  fits_ = second.fits;
  const Combinations actual = x_ + e_;
  for (int y = 0; y < moments.targets; ++y) {
    u_.push_back(algebra_.residual(y_[y], actual, fits_[y].coefficients));
  }

  const int rank = algebra_.regress(x_, {}).rank;
  endogenous_rank = algebra_.regress(actual, {}).rank - rank;
  instrument_rank = first.rank - rank;
  fitted_rank = second.rank - rank;
}

Stage TwoStage::second_stage() const {
  Combinations targets = y_;
  for (std::size_t y = 0; y < y_.size(); ++y) {
    for (int j = 0; j < std::ssize(v_); ++j) {
      targets[y].subtract(fits_[y].coefficients[std::ssize(x_) + j], v_[j]);
    }
  }
  return {algebra_.moments_of(x_ + f_, targets), algebra_.recast(x_ + f_, u_)};
}

Combination TwoStage::conditional_residual(int term) const {
  Combinations fitted = x_ + f_, actual = x_ + e_;
  fitted.erase(fitted.begin() + std::ssize(x_) + term);
  actual.erase(actual.begin() + std::ssize(x_) + term);
  const Regressed on_others = algebra_.regress(fitted, {e_[term]});
  return algebra_.residual(e_[term], actual, on_others.fits[0].coefficients);
}

StageTests TwoStage::tests() const {
  const Combinations design = x_ + z_;
  Combinations targets = e_;
  for (int j = 0; j < std::ssize(e_) && e_.size() > 1; ++j) {
    targets.push_back(conditional_residual(j));
  }
  Combinations residuals = algebra_.regress(design, targets).residuals;
  if (instrument_rank > endogenous_rank) {
    targets = targets + u_;
    residuals = residuals + u_;
  }
  StageTests tests;
  tests.regression = {algebra_.moments_of(design, targets), algebra_.recast(design, residuals)};
  tests.instruments = algebra_.whitened(design, algebra_.regress(x_, z_).residuals);
  tests.targets = algebra_.whitened(design, algebra_.regress(x_, targets).residuals);

  const Regressed plain = algebra_.regress(x_ + e_, y_);
  const Regressed controlled = algebra_.regress(x_ + e_ + v_, y_);
  for (std::size_t y = 0; y < y_.size(); ++y) {
    tests.without_controls.push_back(plain.fits[y].squares.hi);
    tests.with_controls.push_back(controlled.fits[y].squares.hi);
  }
  tests.controls = controlled.rank - plain.rank;
  return tests;
}

}  // namespace gramian
