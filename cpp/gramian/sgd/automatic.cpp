#include "gramian/sgd/automatic.hpp"

#include <deque>
#include <numeric>

#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

void add_multiple(const Vector& from, double factor, Vector& to) {
  for (std::size_t j = 0; j < to.size(); ++j) to[j] += factor * from[j];
}

// Momentum between epochs. An epoch's move is made conjugate to the last few, so that it undoes
// none of them, and is stretched to where the loss is least (Notay, 2000). The loss cannot rise.
class Momentum {
 public:
  explicit Momentum(const Problem& problem)
      : problem_(problem), depth_(std::clamp((1 << 20) / (problem.rows.terms + 1), 2, 32)) {}

  void take(Vector move, double noise, Vector& coef, Slope& here) {
    for (const auto& [past, bend] : moves_) {
      add_multiple(past, -dot(move, bend.gradient) / bend.loss, move);
    }
    const double length = std::sqrt(problem_.distance(move));
    if (length > 0) {
      for (double& value : move) value /= length;
      Slope bend = problem_.slope(move, problem_.seen.weight, false);
      if (bend.loss > 1e-24) moves_.emplace_back(std::move(move), std::move(bend));
    }
    for (const auto& [past, bend] : moves_) {
      const double fall = -dot(past, here.gradient);
      if (square(fall) <= noise / (4 * depth_)) continue;
      add_multiple(past, fall / bend.loss, coef);
      add_multiple(bend.gradient, fall / bend.loss, here.gradient);
      here.loss -= fall / bend.loss * fall;
    }
    if (std::ssize(moves_) > depth_) moves_.pop_front();
  }

 private:
  const Problem& problem_;
  int depth_;
  std::deque<std::pair<Vector, Slope>> moves_;  // Each of unit length, with its curvature.
};

// A coefficient that was learnt while its column barely varied is noise over a small number. When
// the column widens until the coefficient's effect outgrows y itself, only the effect is kept.
void rein_in(const Problem& problem, const Summary& before, Vector& coef) {
  const int terms = problem.rows.terms;
  for (int j = 0; j < terms && before.rows > 0; ++j) {
    const double then = before.information(j, problem.centred()) / before.weight;
    const double now = problem.variance(j);
    if (now > 4 * then && coef[j] * now * coef[j] > problem.variance(terms)) {
      coef[j] *= std::sqrt(then / now);
    }
  }
}

}  // namespace

void fit_automatic(const Problem& problem, Outcome& out) {
  const int terms = problem.rows.terms;
  const double weight = problem.seen.weight;
  Model& model = out.model;
  Walk first = problem.descend(Vector(terms), Summary(), model.passes++);
  Vector coef = std::move(first.sum);
  for (double& value : coef) value /= first.mass;
  Slope here = problem.slope(coef, weight);
  if (!(here.loss <= problem.variance(terms))) {
    coef.assign(terms, 0);
    here = problem.slope(coef, weight);
  }
  Stopping stopping(problem);
  Momentum momentum(problem);
  for (double measured = here.loss;;) {
    out.losses.push_back(here.loss);
    out.converged = stopping.reached(coef, here);
    if (out.converged || std::ssize(out.losses) == problem.settings.epochs) break;
    momentum.take(problem.correct(here.gradient, model.passes++), stopping.noise(coef), coef, here);
    // The loss is carried along by subtraction, which a steep fall leaves without digits.
    if (here.loss < 1e-4 * measured) {
      here = problem.slope(coef, weight);
      measured = here.loss;
    }
  }
  problem.publish(std::move(coef), model.predictor);
  model.iterate.assign(model.predictor.slopes[0], model.predictor.slopes[0] + terms);
}

void update_automatic(const Problem& problem, const Summary& before, double weight, Outcome& out) {
  const int terms = problem.rows.terms;
  Model& model = out.model;
  Vector coef(model.predictor.slopes[0], model.predictor.slopes[0] + terms);
  for (Vector* start : {&coef, &model.iterate}) {
    problem.take_out_constant(*start);
    rein_in(problem, before, *start);
  }
  Walk walk = problem.descend(std::move(model.iterate), before, model.passes++);
  // Between chunks a column's clock is its sum of squares: for a steady stream that is the row
  // count again, and rows in which a column stood still say nothing of its coefficient.
  for (int j = 0; j < terms; ++j) {
    const double now = problem.seen.information(j, problem.centred());
    const double past = now > 0 ? before.information(j, problem.centred()) / now : 0;
    coef[j] += (1 - past * past * past) * (walk.sum[j] / walk.mass - coef[j]);
  }
  double loss = problem.slope(coef, weight).loss;
  // If this chunk alone costs more than all the rows would with no slopes, none is better.
  if (!(loss * weight <= problem.variance(terms) * problem.seen.weight)) {
    coef.assign(terms, 0);
    loss = problem.slope(coef, weight).loss;
  }
  out.losses.push_back(loss);
  problem.publish(std::move(coef), model.predictor);
  model.iterate = std::move(walk.position);
  problem.put_in_constant(model.iterate);
}

}  // namespace gramian::sgd
