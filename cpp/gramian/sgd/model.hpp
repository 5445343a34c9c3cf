// Stochastic gradient descent on the squared error: what is asked for, and what is kept.
#pragma once

#include "gramian/predict/predictor.hpp"
#include "gramian/sgd/rows.hpp"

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

// Sums over the columns that take no part in an update.
struct Rest {
  double coef_level = 0, iterate_level = 0;  // Of the sum of a column, times its slope.
  double penalty = 0;                        // Of the squared coefficients.
  double length = 0;                         // Of the variances in the metric.
};

// What lets an update leave columns out: see ledger.hpp.
struct Ledger {
  bool is_open() const { return !stamps.empty(); }

  Vector stamps;            // The weight of the rows that each column's summary covers.
  Vector lengths;           // Each column's part in total.length.
  std::vector<int> common;  // The columns that take part in every update.
  Rest total;               // Over the others.
};

struct Model {
  explicit Model(int terms);

  // The intercept, then the coefficients.
  Vector parameters() const;

  Summary seen;
  std::uint64_t passes = 0;
  Vector iterate;       // Where the next step starts.
  Predictor predictor;  // The answer.
  Slope past;           // An estimate for the answer, over all the rows seen.
  Ledger ledger;
};

// Of the plane with these slopes that passes through `centre`.
Wide intercept_of(const WideArray& centre, const double* coef, int terms);

struct Outcome {
  Model model;
  Vector losses;  // After each pass: (weighted sum of squares + penalty) / sum of weights.
  bool converged = false;
};

// Thrown when a learning rate is too large.
struct Diverged : std::domain_error {
  using std::domain_error::domain_error;
};

// Both return no loss if no row counts.
Outcome fit(const Rows& rows, const Settings& settings);
// The summary of `model` is up to date.
Outcome update(Model model, const Rows& rows, const Settings& settings);

}  // namespace gramian::sgd
