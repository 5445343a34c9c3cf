// Finds the least loss of held rows and a prior, by conjugate gradients.
#include <ranges>
#include <utility>

#include "gramian/sgd/census.hpp"
#include "gramian/sgd/feed.hpp"
#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {
namespace {

// The share of a column's squares from which a row dominates it.
constexpr double kDominant = 0.999;

// Adds each column's squares about zero, in the rows that dominate at most one column.
void add_ordinary_squares(const Objective& objective, const Vector& inverse_squares,
                          Vector& squares) {
  const double* const means = objective.centre().columns.hi;
  for_each_row(objective.rows.storage(), [&](const SparseRow& row) {
    int dominated = 0;
    for (int k = 0; k < row.size; ++k) {
      const int j = row.indices[k];
      dominated += row.weight * square(row.values[k] - means[j]) * inverse_squares[j] > kDominant;
    }
    if (dominated > 1) return;
    for (int k = 0; k < row.size; ++k)
      squares[row.indices[k]] += row.weight * square(row.values[k]);
  });
}

// The sum of squares of a chunk, of held rows and of the window's prior, with the ridge.
class RememberedLoss {
 public:
  // `of_held` is null if no row is held. `at_hand` are the scales of those and the chunk.
  RememberedLoss(const Objective& of_chunk, const Objective* of_held, const Scales& at_hand,
                 const Window& window, Vector centre)
      : objective(of_chunk),
        of_held_(of_held),
        window_(window),
        ridge_(objective.settings.total_ridge(objective.seen.rows)),
        centre_(std::move(centre)),
        folded_(at_hand.terms()) {
    objective.take_out_constant(centre_);
    for (int j = 0; j < at_hand.terms(); ++j) {
      const double gap = (at_hand.mean[j] - objective.centre().columns[j]).hi;
      const double unfolded = at_hand.squares[j] + at_hand.weight * gap * gap;
      folded_[j] = std::max(objective.seen.information(j, objective.centred()) - unfolded, 0.0);
    }
  }

  Slope at(const Vector& coef) const {
    Slope here = sums(coef, true);
    here.loss += window_.loss + objective.seen.weight * objective.penalty(coef);
    for (std::size_t j = 0; j < coef.size(); ++j) {
      const double move = coef[j] - centre_[j], shrunk = window_.ridge * centre_[j];
      here.loss += window_.trust * (folded_[j] * move - 2 * shrunk) * move;
      here.gradient[j] += window_.trust * (folded_[j] * move - shrunk) + ridge_ * coef[j];
    }
    return here;
  }

  // How a move changes the gradient.
  Vector bend(const Vector& move) const {
    Vector change = sums(move, false).gradient;
    for (std::size_t j = 0; j < move.size(); ++j) {
      change[j] += (window_.trust * folded_[j] + ridge_) * move[j];
    }
    return change;
  }

  // The inverse of each column's curvature, without the rows that dominate several columns. Left
  // in, such a row makes all those columns but one slow to learn. Left out, it costs a step or two.
  Vector preconditioner() const {
    Vector inverses = objective.metric();
    scale(inverses, 1 / objective.seen.weight, 1);
    const auto is_dominated = [&](int j) {
      return square(objective.seen.peak[j]) * inverses[j] > kDominant;
    };
    if (std::ranges::count_if(std::views::iota(0, objective.rows.terms), is_dominated) < 2)
      return inverses;
    Vector squares = zeros(inverses.size());
    add_ordinary_squares(objective, inverses, squares);
    if (of_held_) add_ordinary_squares(*of_held_, inverses, squares);
    for (int j = 0; j < objective.rows.terms; ++j) {
      if (inverses[j] == 0 || squares[j] == 0) continue;
      inverses[j] = std::max(inverses[j], 1 / (squares[j] + window_.trust * folded_[j] + ridge_));
    }
    return inverses;
  }

  // About the nanoseconds that a pass over the rows takes.
  double pass_cost() const {
    return objective.rows.pass_cost() + (of_held_ ? of_held_->rows.pass_cost() : 0);
  }

  const Objective& objective;

 private:
  Slope sums(const Vector& coef, bool with_y) const {
    Slope total = objective.sums(coef, with_y);
    if (of_held_) total += of_held_->sums(coef, with_y);
    return total;
  }

  const Objective* const of_held_;
  const Window& window_;
  const double ridge_;
  Vector centre_;
  Vector folded_;  // Each column's squares in the rows that are not held.
};

// A row that is huge in several columns makes their scales far too large for any move that leaves
// it alone. This is the fall in loss that a gradient promises without each column's largest entry.
double hidden_fall(const Objective& objective, const Vector& gradient) {
  const Scales& seen = objective.seen;
  double fall = 0;
  for (int j = 0; j < seen.terms(); ++j) {
    if (seen.entries[j] < 6) continue;
    const double scale = objective.metric()[j] / seen.weight;
    const double of_others = std::max(1 - seen.peak[j] * scale * seen.peak[j], 1e-12);
    fall += gradient[j] * scale * gradient[j] / of_others;
  }
  return fall;
}

// Rows of very unlike sizes take several steps for each column. That is worth some seconds or a
// thousand steps.
double most_steps(const RememberedLoss& loss) {
  const double columns = loss.objective.rows.terms, step_cost = loss.pass_cost() + 5 * columns;
  return std::min(60 + 20 * columns, std::max(4e9 / step_cost, 1000.0));
}

// Moves that undo none of each other. In exact arithmetic a move need only be made conjugate to the
// last. With rounding, the steepest directions come back again and again unless it is also made so
// to the first moves, which found them. As many are kept as add little to a step's time or memory.
class Directions {
 public:
  explicit Directions(const RememberedLoss& loss)
      : loss_(loss), most_(std::min(loss.pass_cost(), 4e6) / (loss.objective.rows.terms + 1)) {}

  struct Direction {
    Vector move, bend;
    double curvature;
  };

  const Direction& next(Vector move) {
    for (const Direction& past : kept_) {
      add_multiple(past.move.data(), -dot(move, past.bend) / past.curvature, move);
    }
    if (static_cast<double>(kept_.size()) > most_) kept_.pop_back();
    Vector bend = loss_.bend(move);
    const double curvature = dot(move, bend);
    return kept_.emplace_back(Direction{std::move(move), std::move(bend), curvature});
  }

  void forget() { kept_.clear(); }

 private:
  const RememberedLoss& loss_;
  const double most_;
  std::vector<Direction> kept_;
};

// Moves the model's coefficients to the least loss, or near to the least that it last found.
void minimise(const RememberedLoss& loss, Model& model) {
  const Objective& objective = loss.objective;
  const int terms = objective.rows.terms;
  const Vector preconditioner = loss.preconditioner();
  const double exact = 1e-20 * objective.flat_loss();
  const double limit = most_steps(loss), last_least = model.least;
  Slope here = loss.at(model.coef);
  Directions directions(loss);
  Vector aim(terms), losses{here.loss};
  double measured = here.loss;
  while (static_cast<double>(losses.size()) <= limit && here.loss > exact) {
    for (int j = 0; j < terms; ++j) aim[j] = preconditioner[j] * here.gradient[j];
    const double steepness = dot(aim, here.gradient);
    if (steepness <= 1e-20 * here.loss) break;
    const auto& [move, bend, curvature] = directions.next(aim);
    if (!(curvature > 0 && curvature < kInfinity)) break;
    const double if_uncorrelated = objective.seen.weight * objective.distance(move);
    model.coupling = std::max(model.coupling, curvature / if_uncorrelated);
    const double slope = dot(move, here.gradient), length = slope / curvature;
    add_multiple(move.data(), -length, model.coef);
    add_multiple(bend.data(), -length, here.gradient);
    here.loss -= length * slope;
    // The loss is carried along by subtraction, which a steep fall leaves without digits.
    if (here.loss < 1e-8 * measured) {
      here = loss.at(model.coef);
      measured = here.loss;
      directions.forget();
    }
    losses.push_back(here.loss);
    // A few idle steps prove nothing, as each huge row may take one. So half of them must be idle.
    const double late_fall = losses[(losses.size() - 1) / 2] / here.loss - 1;
    if (losses.size() <= 3 || late_fall >= 0.02) continue;
    if (losses.size() > 100 && late_fall < 1e-3) break;
    if (hidden_fall(objective, here.gradient) < 1e-5 * here.loss) break;
    if (here.loss <= 1.1 * last_least) {
      note_least(here.loss, model);
      model.least = last_least;
      return;
    }
  }
  note_least(std::max(here.loss, 0.0), model);
}

}  // namespace

Learnt refit(const Model& before, RowPasses& chunk, RowPasses* held, const Window& window,
             Vector centre, const Settings& settings) {
  Learnt out{{.seen = chunk.scales(), .coef = before.coef, .rest = before.rest}};
  Model& model = out.model;
  if (before.bound < kInfinity) model.least = before.least;
  const double chunk_weight = model.seen.weight;
  Scales at_hand = model.seen;
  model.seen.follow(before.seen, chunk.column_threads);
  Objective of_chunk(chunk, model.seen, settings);
  of_chunk.set_level(before.rest.level);
  of_chunk.take_out_constant(model.coef);
  std::optional<Objective> of_held;
  if (held) {
    at_hand.follow(held->scales(), chunk.column_threads);
    of_held.emplace(*held, model.seen, settings).set_level(before.rest.level);
  }
  minimise({of_chunk, of_held ? &*of_held : nullptr, at_hand, window, std::move(centre)}, model);
  out.losses = {of_chunk.conclude(of_chunk.sums(model.coef).loss, chunk_weight, model)};
  return out;
}

}  // namespace gramian::sgd
