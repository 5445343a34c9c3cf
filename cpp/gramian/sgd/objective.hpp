// The loss in standardised form. Taken about the means it has no intercept left to find, and a
// diagonal metric does the scaling, so that coefficients stay in the user's units.
#pragma once

#include "gramian/sgd/model.hpp"

namespace gramian::sgd {

class Objective {
 public:
  // `seen` covers `rows`, and any rows before them. The arguments must outlive the objective.
  Objective(const RowPasses& rows, const Scales& seen, const Settings& settings, Floor floor = {});
  Objective(const Objective&) = delete;

  // `sum` is what the columns left out add to the fitted values of all the rows seen.
  void set_level(double sum);

  // Over `rows`, with no penalty.
  Slope sums(const Vector& coef, bool with_y = true) const {
    return rows.slope(centre_, coef, with_y);
  }
  // The mean loss over rows of total weight `weight`, and half its gradient. Without y these are
  // coef . H coef and H coef, for the curvature H.
  Slope slope(const Vector& coef, double weight, bool with_y = true) const;

  double penalty(const Vector& coef) const {
    return ridge > 0 ? ridge * dot(coef, coef, rows.column_threads) : 0;
  }

  // Without an intercept, a constant column stands in for one. It takes no part in the steps.
  void take_out_constant(Vector& coef) const;
  // Completes the prediction of a model whose coefficients are set.
  void publish(Model& model) const;

  // Publishes the model. Returns the loss on rows of this weight and sum of squares, as in Learnt.
  double conclude(double sum_of_squares, double weight, Model& model) const;

  const Centre& centre() const { return centre_; }
  const Vector& metric() const { return metric_; }
  bool centred() const { return centred_; }
  double variance(int j) const { return seen.information(j, centred_) / seen.weight; }
  // The sum of squares with no slopes.
  double flat_loss() const { return seen.information(rows.terms, centred_); }
  // The squared lengths of a gradient, and of a move.
  double steepness(const Vector& gradient) const;
  double distance(const Vector& move) const;

  const RowPasses& rows;
  const Scales& seen;
  const Settings& settings;
  const double ridge;  // For the mean loss.

 protected:
  Vector metric_;
  double length_;  // The mean squared length of a standardised row.

 private:
  void put_in_constant(Vector& coef) const;

  int constant_ = -1;
  bool centred_;
  Vector zeros_;  // Empty if centred.
  Centre centre_;
};

}  // namespace gramian::sgd
