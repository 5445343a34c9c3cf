#include "gramian/sgd/automatic.hpp"

#include <deque>

#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

// Momentum between epochs. An epoch's move is made conjugate to the last few, so that it undoes
// none of them, and is stretched to where the loss is least (Notay, 2000). The loss cannot rise.
class Momentum {
 public:
  explicit Momentum(const Problem& problem)
      : problem_(problem), depth_(std::clamp((1 << 20) / (problem.rows.terms + 1), 2, 32)) {}

  void take(Vector move, double noise, Vector& coef, Slope& here) {
    for (const auto& [past, bend] : moves_) {
      add_multiple(past.data(), -dot(move, bend.gradient) / bend.loss, move);
    }
    const double length = std::sqrt(problem_.distance(move));
    if (length > 0) {
      for (double& value : move) value /= length;
      Slope bend = problem_.slope(move, problem_.seen.weight, false);
      if (bend.loss > 1e-24) moves_.emplace_back(std::move(move), std::move(bend));
    }
    for (const auto& [past, bend] : moves_) {
      const double fall = -dot(past, here.gradient);
      // Along a flat direction, a step on rounding error would be a long one.
      if (bend.loss < 1e-12 && square(fall) <= noise / (4 * depth_)) continue;
      add_multiple(past.data(), fall / bend.loss, coef);
      add_multiple(bend.gradient.data(), fall / bend.loss, here.gradient);
      here.loss -= fall / bend.loss * fall;
    }
    if (std::ssize(moves_) > depth_) moves_.pop_front();
  }

 private:
  const Problem& problem_;
  int depth_;
  std::deque<std::pair<Vector, Slope>> moves_;  // Each of unit length, with its curvature.
};

// The problem in which steps are taken. Its rare columns have a floor, so that of many solutions
// the one found gives none of them a huge coefficient. The floor sinks if what is left of the
// gradient lies in the columns that it holds back: then the least loss needs them. It goes
// once the moves left are too small to do harm, since it slows them.
class Guarded {
 public:
  Guarded(const Problem& plain, double floor) : plain_(plain) { set_floor(floor); }

  const Problem* operator->() const { return floored_ ? floored_.get() : &plain_; }

  void adapt(const Vector& gradient) {
    if (!floored_) return;
    const double steepness = plain_.steepness(gradient);
    if (steepness < 1e-9 * plain_.variance(plain_.rows.terms)) return set_floor(0);
    const double share = floored_->steepness(gradient) / steepness;
    if (share < 0.03) set_floor(floor_ * share);
  }

 private:
  void set_floor(double floor) {
    floor_ = floor;
    floored_.reset();
    if (floor > 0)
      floored_ = std::make_unique<Problem>(plain_.rows, plain_.seen, plain_.settings, 0, floor);
  }

  const Problem& plain_;
  double floor_;
  std::unique_ptr<Problem> floored_;
};

}  // namespace

void fit_automatic(const Problem& problem, Outcome& out) {
  const int terms = problem.rows.terms, threads = problem.rows.column_threads;
  const double weight = problem.seen.weight;
  Model& model = out.model;
  model.pool.add(problem.seen, problem.rows.source().sparse);
  Guarded guarded(problem, model.pool.floor());
  Walk first = guarded->descend({zeros(terms)}, problem.even_shrinkage(), model.passes++);
  Vector coef = std::move(first.sum);
  scale(coef, 1 / first.mass, threads);
  Slope here = problem.slope(coef, weight);
  if (!(here.loss <= problem.variance(terms))) {
    coef.assign(terms, 0);
    here = problem.slope(coef, weight);
  }
  Stopping stopping(problem);
  Momentum momentum(problem);
  for (double measured = here.loss;;) {
    out.losses.push_back(here.loss);
    out.converged = stopping.reached(here);
    if (out.converged || std::ssize(out.losses) == problem.settings.epochs) break;
    guarded.adapt(here.gradient);
    momentum.take(guarded->correct(here.gradient, model.passes++), stopping.noise(), coef, here);
    // The loss is carried along by subtraction, which a steep fall leaves without digits.
    if (here.loss < 1e-4 * measured) {
      here = problem.slope(coef, weight);
      measured = here.loss;
    }
  }
  if (problem.ridge > 0) add_multiple(coef.data(), -problem.ridge, here.gradient, threads);
  here.loss -= problem.penalty(coef);
  scale(here.gradient, weight, threads);
  model.past = {weight * here.loss, std::move(here.gradient)};
  model.coef = std::move(coef);
  problem.publish(model);
  model.iterate = model.coef;
}

}  // namespace gramian::sgd
