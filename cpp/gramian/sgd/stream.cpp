#include "gramian/sgd/stream.hpp"

namespace gramian::sgd {
namespace {

// The share of each column's sum of squares that came before this chunk. It is the column's clock:
// for a steady stream that is the row count again, and rows in which a column stood still say
// nothing of its coefficient.
Vector shares_before(const Problem& problem, const Summary& before) {
  Vector past(problem.rows.terms);
  for (int j = 0; j < problem.rows.terms; ++j) {
    const double now = problem.seen.information(j, problem.centred());
    past[j] = now > 0 ? before.information(j, problem.centred()) / now : 0;
  }
  return past;
}

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens until the coefficient's effect outgrows y itself, only the effect is kept.
void rein_in(const Problem& problem, const Summary& before, const Vector& past, Vector& coef) {
  const int terms = problem.rows.terms;
  const double growth = problem.seen.weight / before.weight;
  const double of_y = problem.seen.information(terms, problem.centred());
  for (int j = 0; j < terms && before.rows > 0; ++j) {
    const double narrowing = past[j] * growth;
    const double effect = coef[j] * problem.seen.information(j, problem.centred()) * coef[j];
    if (effect > of_y && narrowing < 0.25) coef[j] *= std::sqrt(narrowing);
  }
}

// The chunk takes the part 1 - s of the ridge R, for the clock s above, and has weight 1 - s^3 in
// the average. The earlier iterates were shrunk by R / s, which is too much. If these steps are
// pulled towards s^2 / (1 + s + s^2) of the old average and not towards zero, then the new average
// solves the normal equations with R, whatever the curvature. A ridge for each row needs no such
// help, since it grows with the clock.
Shrinkage shrinkage_of(const Problem& problem, const Vector& past, const Vector& average,
                       double weight) {
  if (problem.ridge == 0) return {};
  const double total = problem.settings.total_ridge(problem.seen.rows);
  const double whole = total / weight, fixed = problem.settings.ridge / total;
  Shrinkage out{Vector(past.size()), Vector(past.size())};
  for (std::size_t j = 0; j < past.size(); ++j) {
    const double s = past[j];
    out.ridge[j] = whole * (1 - s);
    out.anchor[j] = fixed * s * s / (1 + s + s * s) * average[j];
  }
  return out;
}

// Judges coefficients on all the rows seen. Those of the chunk are measured. For the earlier ones
// there is their sum of squares and its gradient at the last answer, and a guess at the curvature:
// the diagonal, with room for correlation. That overstates a move which correlated columns cancel,
// so it fades for a column that more than a few rows hold. There averaging keeps the answer safe.
class Judge {
 public:
  struct Verdict {
    double chunk;  // Its sum of squares.
    Slope all;
  };

  Judge(const Problem& problem, const Summary& before, const Model& model)
      : problem_(problem), before_(before), model_(model) {}

  Verdict operator()(const Vector& coef) const {
    const int terms = problem_.rows.terms;
    Slope all = problem_.sums(coef);
    const double chunk = all.loss;
    if (before_.rows == 0) return {chunk, std::move(all)};
    const double* last = model_.predictor.slopes[0];
    double earlier = model_.past.loss;
    for (int j = 0; j < terms; ++j) {
      const double squares = before_.information(j, problem_.centred());
      const double move = coef[j] - last[j], slope = model_.past.gradient[j];
      const double holders = squares > 0 ? squares / square(before_.peak[j]) : 0;
      const double turn = 6 * squares / (1 + square(holders / 6)) * move;
      earlier += move * (2 * slope + turn);
      all.gradient[j] += slope + turn;
    }
    all.loss += std::max(earlier, 0.0);
    if (problem_.centred()) add_move_of_means(coef, all);
    return {chunk, std::move(all)};
  }

 private:
  // The earlier rows were taken about their own means.
  void add_move_of_means(const Vector& coef, Slope& all) const {
    const int terms = problem_.rows.terms;
    const auto gap = [&](int j) {
      const Wide then = before_.mean[j], now = problem_.seen.mean[j];
      return (then.hi - now.hi) + (then.lo - now.lo);
    };
    const double rest = model_.ledger.total.coef_level;
    double residual = rest / before_.weight - rest / problem_.seen.weight - gap(terms);
    for (int j = 0; j < terms; ++j) residual += gap(j) * coef[j];
    const double pull = before_.weight * residual;
    all.loss += pull * residual;
    for (int j = 0; j < terms; ++j) all.gradient[j] += pull * gap(j);
  }

  const Problem& problem_;
  const Summary& before_;
  const Model& model_;
};

// Scales `coef`, which does worse than no slopes, to where the loss is least.
Judge::Verdict retreat(const Judge& judge, const Slope& here, double flat_loss, Vector& coef) {
  Judge::Verdict flat = judge(Vector(coef.size()));
  const double fall = -dot(flat.all.gradient, coef);
  const double factor = fall / (fall + dot(here.gradient, coef));
  if (fall > 0 && factor > 0 && factor < 1) {
    for (double& value : coef) value *= factor;
    if (Judge::Verdict scaled = judge(coef); scaled.all.loss <= flat_loss) return scaled;
  }
  std::ranges::fill(coef, 0);
  flat.all.loss = flat_loss;
  return flat;
}

}  // namespace

void update_automatic(Problem& problem, const Summary& before, double weight, Outcome& out) {
  const int terms = problem.rows.terms;
  Model& model = out.model;
  const Rest& rest = model.ledger.total;
  const Vector past = shares_before(problem, before);
  Vector coef(model.predictor.slopes[0], model.predictor.slopes[0] + terms);
  for (Vector* start : {&coef, &model.iterate}) {
    problem.take_out_constant(*start);
    rein_in(problem, before, past, *start);
  }
  problem.set_level(rest.iterate_level);
  Walk walk = problem.descend({std::move(model.iterate), static_cast<double>(before.rows)},
                              shrinkage_of(problem, past, coef, weight), model.passes++);
  for (int j = 0; j < terms; ++j) {
    coef[j] += (1 - past[j] * past[j] * past[j]) * (walk.sum[j] / walk.mass - coef[j]);
  }
  model.iterate = std::move(walk.position);
  problem.put_in_constant(model.iterate);

  problem.set_level(rest.coef_level);
  const Judge judge(problem, before, model);
  Judge::Verdict verdict = judge(coef);
  // The margin leaves a weak fit, which is level with no slopes but for noise, to go on.
  const double flat_loss = problem.seen.information(terms, problem.centred());
  if (!(verdict.all.loss <= 1.01 * flat_loss)) {
    verdict = retreat(judge, verdict.all, flat_loss, coef);
    model.iterate = coef;
    problem.put_in_constant(model.iterate);
  }
  const double penalty = problem.ridge > 0 ? problem.ridge * (dot(coef, coef) + rest.penalty) : 0;
  out.losses.push_back(verdict.chunk / weight + penalty);
  model.past = std::move(verdict.all);
  problem.publish(std::move(coef), model.predictor);
}

}  // namespace gramian::sgd
