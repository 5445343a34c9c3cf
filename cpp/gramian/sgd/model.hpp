// Stochastic gradient descent on the squared error: what is asked for, and what is kept.
#pragma once

#include "gramian/sgd/pool.hpp"

namespace gramian::sgd {

struct Settings {
  bool intercept;
  double ridge;      // Added to the sum of squares.
  double row_ridge;  // Added once for each row seen.
  bool shuffle;
  std::uint64_t seed;
  std::int64_t batch;    // 0 to have it chosen.
  double learning_rate;  // 0 to have it chosen; else the steps are those of the textbook.
  std::int64_t epochs;
  double tolerance;  // For the loss's excess over the least, relative to the loss.

  double total_ridge(std::int64_t rows) const {
    return ridge + row_ridge * static_cast<double>(rows);
  }
};

// Sums over the columns that a model leaves out: see ledger.hpp.
struct Rest {
  // The totals are in the order below.
  GRAMIAN_INLINE void add(const Totals<4>& totals, double sign) {
    coef_level += sign * totals.of[0];
    iterate_level += sign * totals.of[1];
    penalty += sign * totals.of[2];
    length += sign * totals.of[3];
  }

  double coef_level = 0, iterate_level = 0;  // Of the sum of a column, times its slope.
  double penalty = 0;                        // Of the squared coefficients.
  double length = 0;                         // Of the variances in the metric.
};

// It predicts level + coef . (x - centre), where the centre is the mean if `centred`, and else 0.
struct Model {
  int terms() const { return seen.terms(); }
  Wide centre(int j) const { return centred ? seen.mean[j] : Wide{}; }
  Wide intercept() const;

  Summary seen;
  std::uint64_t passes = 0;
  Vector iterate{};  // Where the next step starts.
  Vector coef{};
  Wide level{};
  bool centred = false;
  Slope past{};  // An estimate for `coef`, over all the rows seen.
  Rest rest{};
  Pool pool{};
};

// Of no rows.
Model zero_model(int terms);
// A model that predicts with these parameters, and goes on from them.
Model moved_to(Model model, double intercept, Vector coef);

// Of the plane with these slopes that has the value `level` at `centre`.
Wide intercept_of(Wide level, WideIn centre, const double* coef, int terms);

struct Outcome {
  Model model;
  std::vector<double> losses{};  // After each pass: (sum of squares + penalty) / sum of weights.
  bool converged = false;
  double decay = 1;  // The factor by which the coefficients of the columns left out shrink.
};

// Coefficients that all decay are kept as a scale times stored numbers, until the scale is this
// small.
constexpr double kLeastScale = 1e-30;

// An update retreats if its loss is above this times that of no slopes. The margin leaves a weak
// fit, which is level with no slopes but for noise, to go on.
constexpr double kMargin = 1.01;

// Thrown when a learning rate is too large.
struct Diverged : std::domain_error {
  using std::domain_error::domain_error;
};

// After a chunk in which no row counts.
Outcome unchanged(const Model& before, const Summary& chunk);

// Both return no loss if no row counts.
Outcome fit(Rows& rows, const Settings& settings);
Outcome update(const Model& before, Rows& rows, const Settings& settings);

}  // namespace gramian::sgd
