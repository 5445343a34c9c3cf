#include "gramian/sgd/objective.hpp"

#include "gramian/sparse/predict.hpp"

namespace gramian::sgd {

Objective::Objective(const RowPasses& rows, const Scales& seen, const Settings& settings,
                     Floor floor)
    : rows(rows),
      seen(seen),
      settings(settings),
      ridge(settings.total_ridge(seen.rows) / seen.weight),
      metric_(rows.terms) {
  // In a single row every column is constant.
  if (!settings.intercept && ridge == 0 && settings.learning_rate == 0 && seen.rows > 1) {
    for (int j = 0; j < rows.terms && constant_ < 0; ++j) {
      if (seen.is_constant(j) && seen.mean[j].hi != 0) constant_ = j;
    }
  }
  centred_ = settings.intercept || constant_ >= 0;
  if (centred_) {
    centre_ = {seen.mean.begin(), seen.mean[rows.terms]};
  } else {
    zeros_ = zeros(rows.terms);
    centre_ = {{zeros_.data(), zeros_.data()}, {}};
  }

  length_ = over_columns(rows.terms, rows.column_threads, scales_kernels().standardise, seen.in(),
                         centred_, ridge, floor, metric_.data())
                .of[0];
}

void Objective::set_level(double sum) {
  if (centred_) centre_.y = seen.mean[rows.terms] - Wide{sum / seen.weight};
}

Slope Objective::slope(const Vector& coef, double weight, bool with_y) const {
  Slope slope = sums(coef, with_y);
  slope.loss /= weight;
  scale(slope.gradient, 1 / weight, rows.column_threads);
  if (ridge > 0) add_multiple(coef.data(), ridge, slope.gradient, rows.column_threads);
  slope.loss += penalty(coef);
  return slope;
}

void Objective::take_out_constant(Vector& coef) const {
  if (constant_ >= 0) coef[constant_] = 0;
}

void Objective::put_in_constant(Vector& coef) const {
  if (constant_ < 0) return;
  coef[constant_] =
      (intercept_of(centre_.y, centre_.columns, coef.data(), rows.terms) / seen.mean[constant_]).hi;
}

void Objective::publish(Model& model) const {
  put_in_constant(model.coef);
  model.level = centre_.y;
  model.centred = centred_;
}

double Objective::conclude(double sum_of_squares, double weight, Model& model) const {
  const double of_rest = ridge > 0 ? ridge * model.rest.penalty : 0;
  const double loss = sum_of_squares / weight + penalty(model.coef) + of_rest;
  publish(model);
  return loss;
}

double Objective::steepness(const Vector& gradient) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().steepness, gradient.data(),
                      metric_.data())
      .of[0];
}

double Objective::distance(const Vector& move) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().distance, move.data(),
                      metric_.data())
      .of[0];
}

}  // namespace gramian::sgd
