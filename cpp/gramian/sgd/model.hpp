// Stochastic gradient descent on the squared error: what is asked for, and what is kept.
#pragma once

#include <functional>

#include "gramian/sgd/memory.hpp"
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

constexpr double kAmpleEntries = 30;

// Totals over the columns that a model leaves out: see ledger.hpp.
struct Rest {
  // The totals are in the order below.
  void add(const Totals<5>& totals, double sign) {
    level += sign * totals.of[0];
    penalty += sign * totals.of[1];
    columns += sign * totals.of[2];
    entries += sign * totals.of[3];
    capped += sign * totals.of[4];
  }

  double level = 0;                 // Of the sum of a column, times its coefficient.
  double penalty = 0;               // Of the squared coefficients.
  double columns = 0, entries = 0;  // Of those that vary.
  double capped = 0;                // Of the entries, up to kAmpleEntries a column.
};

// Weighted squares of a row's miss. Both are 0 until they are known.
struct Noise {
  double variance = 0;  // The part that no coefficients would remove.
  double typical = 0;   // What is expected of a usual row that is yet to be learnt.
};

// What a fit or an update works on. It predicts level + coef . (x - centre), where the centre is
// the mean if `centred`, and else 0.
struct Model {
  int terms() const { return seen.terms(); }

  Scales seen;
  std::int64_t passes = 0;
  Vector coef{};
  // The root of the precision that the rows have given each coefficient: see filter.hpp. Infinity
  // stands for all that its column's squares can give.
  Vector evidence{};
  Wide level{};
  bool centred = false;
  bool is_given = false;  // The coefficients started from the user's, and have not been solved for.
  // Sums of squares with the penalty: the least when that was last found, and an estimate from
  // above of that at `coef`, over all the rows seen.
  double least = 0, bound = kInfinity;
  // How many times more a move can cost than if the columns were uncorrelated, as last seen.
  double coupling = 1;
  Noise noise{};
  Rest rest{};
  Pool pool{};
};

// Of no rows.
inline Model zero_model(int terms) {
  return {.seen = Scales(terms), .coef = zeros(terms), .evidence = zeros(terms)};
}

struct Learnt {
  Model model;
  std::vector<double> losses{};  // After each pass: (sum of squares + penalty) / sum of weights.
  bool converged = false;
  double decay = 1;  // The factor by which the coefficients of the columns left out shrink.
  Memory memory{};   // Replaces the old one.
  HeldRows held{};   // To be added to its window.
  bool is_determined = false;  // Whether an update aims at the least loss.
  bool needs_refit = false;
};

// Coefficients that all decay are kept as a scale times stored numbers, until the scale is this
// small.
constexpr double kLeastScale = 1e-30;

// Thrown when a learning rate is too large.
struct Diverged : std::domain_error {
  using std::domain_error::domain_error;
};

// Each of these returns no loss if no row counts, and then its model holds only the count of rows
// dropped. The first two pick their own steps.
Learnt fit_automatic(RowPasses& rows, const Settings& settings);
// `open_window` gives the window to add rows to. It is empty if the columns are few enough for
// moments.
Learnt update_automatic(const Model& before, const Moments* old_moments,
                        const std::function<std::shared_ptr<Window>()>& open_window,
                        RowPasses& rows, const Settings& settings);
// These take the user's learning rate: raw units, a constant step and no averaging. They throw
// Diverged.
Learnt fit_textbook(RowPasses& rows, const Settings& settings);
Learnt update_textbook(const Model& before, RowPasses& rows, const Settings& settings);

// Goes from `before` to the least loss of the chunk and the window: its `held` rows, if any, and
// its prior, whose `centre` is given for their columns. The loss is the chunk's.
Learnt refit(const Model& before, RowPasses& chunk, RowPasses* held, const Window& window,
             Vector centre, const Settings& settings);

inline Learnt nothing_learnt(std::int64_t dropped) {
  Learnt out{zero_model(0)};
  out.model.seen.dropped = dropped;
  return out;
}

}  // namespace gramian::sgd
