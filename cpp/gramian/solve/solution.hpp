// From moments to parameters and the statistics that need no second look at the data.
#pragma once

#include <memory>
#include <optional>

#include "gramian/predict/predictor.hpp"
#include "gramian/solve/powers.hpp"
#include "gramian/solve/system.hpp"

namespace gramian {

struct SolveOptions {
  bool intercept = true;
  double ridge = 0;
  bool frequency = false;  // Weights count rows, where they would otherwise be precisions.
  int threads = 1;         // The most to use, or 0 for the default. Only wide systems use several.
  std::optional<double> nobs{};  // Replaces the count of rows, where old ones count for less.
  std::int64_t absorbed = 0;     // The parameters of effects that were taken out of the moments.
  double lasso = 0;
  bool positive = false, standardize = false;
  // As in factor_quickly. A robust covariance that 0.3.0 stored is in the axes of a factor without.
  bool retry = true;

  Penalty penalty() const { return {ridge, lasso, positive, standardize}; }
};

// Throws what a Solution throws for moments that cannot be solved.
void check_solvable(const Moments& moments);

// Immutable. Parameters are the intercept, if there is one, and then a coefficient for each term.
class Solution {
 public:
  // `basis` is that of the Data which gave the moments. Throws BadValue, and
  // std::invalid_argument for moments of no rows. `start` may have a guess of `params`, which the
  // lasso keeps to where several answers are optimal.
  Solution(std::shared_ptr<const Moments> moments, SolveOptions options,
           std::optional<PowerBasis> basis = {}, const Matrix& start = {});

  std::shared_ptr<const Moments> moments;
  SolveOptions options;
  std::optional<PowerBasis> basis;

  Matrix params;  // A row for each target.
  Predictor predictor;
  // For each target: the residual, total and explained sums of squares.
  std::vector<double> ssr, tss, ess;
  bool centred = true;  // Whether tss is about the mean: the model holds a constant.
  int rank = 0;         // With a penalty, the count of parameters.
  bool ill_conditioned = false;
  std::vector<int> collinear;  // The terms whose coefficients cannot be estimated.

  bool penalised() const { return options.penalty().applies(); }
  int parameters() const { return params.columns(); }
  double nobs() const;
  double df_resid() const;         // NaN with a penalty, and so are all that depend on it.
  double scale(int target) const;  // The residual variance.
  double rsquared(int target) const;
  Matrix standard_errors() const;  // Shaped as `params`.

  // R, with a row for each parameter, such that R R' is the inverse of the design's Gram matrix.
  // The rows of parameters that cannot be estimated are NaN.
  Matrix covariance_root() const;
  // Z, with a row for column 0 and for each term of a tile shifted by predictor.centre. A row t of
  // that tile has the leverage |Z' t|^2, and moves the parameters by R Z' t for each unit of its
  // weighted residual. All the large offsets have cancelled beforehand.
  const Matrix& whitener() const;

 private:
  void select(const Matrix& start);
  void factor();
  void estimate();
  void take(std::vector<Regression> fits, std::span<const Dependence> dependences);
  const Solution& factored() const;
  Matrix make_whitener() const;
  const Moments& solved() const { return plain_ ? *plain_ : *moments; }

  std::unique_ptr<const Moments> plain_;  // If a polynomial is solved in plain powers.
  std::unique_ptr<const System> system_;  // Null if the solve went by rows, or selected terms.
  Lazy<Solution> factored_;  // Then, the normal equations of all the terms, for what needs those.
  Lazy<Matrix> whitener_;
  bool intercept_estimable_ = true;
};

}  // namespace gramian
