// Epochs of SGD that picks its own steps, until the loss is near the least.
#include <deque>

#include "gramian/sgd/census.hpp"
#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

// Momentum between epochs. An epoch's move is made conjugate to the last few, so that it undoes
// none of them, and is stretched to where the loss is least (Notay, 2000). The loss cannot rise.
class Momentum {
 public:
  explicit Momentum(const Objective& objective)
      : objective_(objective), depth_(std::clamp((1 << 20) / (objective.rows.terms + 1), 2, 32)) {}

  void take(Vector move, double noise, Vector& coef, Slope& here) {
    for (const auto& [past, bend] : moves_) {
      add_multiple(past.data(), -dot(move, bend.gradient) / bend.loss, move);
    }
    const double length = std::sqrt(objective_.distance(move));
    if (length > 0) {
      for (double& value : move) value /= length;
      Slope bend = objective_.slope(move, objective_.seen.weight, false);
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
  const Objective& objective_;
  int depth_;
  std::deque<std::pair<Vector, Slope>> moves_;  // Each of unit length, with its curvature.
};

// The objective in which steps are taken. Its rare columns have a floor, so that of many solutions
// the one found gives none of them a huge coefficient. The floor sinks if what is left of the
// gradient lies in the columns that it holds back: then the least loss needs them. It goes
// once the moves left are too small to do harm, since it slows them.
class Guarded {
 public:
  Guarded(const Descent& plain, Floor floor) : plain_(plain), floor_(floor) { lower_floor(1); }

  const Descent* operator->() const { return floored_ ? floored_.get() : &plain_; }

  void adapt(const Vector& gradient) {
    if (!floored_) return;
    const double steepness = plain_.steepness(gradient);
    if (steepness < 1e-9 * plain_.variance(plain_.rows.terms)) return lower_floor(0);
    const double share = floored_->steepness(gradient) / steepness;
    if (share < 0.03) lower_floor(share);
  }

 private:
  void lower_floor(double factor) {
    floor_.squares *= factor;
    floored_.reset();
    if (floor_.squares == 0) return;
    floored_ = std::make_unique<Descent>(plain_.rows, plain_.seen, plain_.settings, floor_);
  }

  const Descent& plain_;
  Floor floor_;
  std::unique_ptr<Descent> floored_;
};

}  // namespace

Learnt fit_automatic(RowPasses& rows, const Settings& settings) {
  Learnt out{{rows.scales()}};
  Model& model = out.model;
  if (model.seen.rows == 0) return nothing_learnt(model.seen.dropped);
  const Descent objective(rows, model.seen, settings);
  const int terms = rows.terms, threads = rows.column_threads;
  const double weight = model.seen.weight;
  Guarded guarded(objective, model.pool.add(model.seen));
  Vector coef = guarded->descend(model.passes++);
  Slope here = objective.slope(coef, weight);
  if (!(here.loss <= objective.variance(terms))) {
    coef.assign(terms, 0);
    here = objective.slope(coef, weight);
  }
  Stopping stopping(objective);
  Momentum momentum(objective);
  for (double measured = here.loss;;) {
    out.losses.push_back(here.loss);
    out.converged = stopping.reached(here);
    if (out.converged || std::ssize(out.losses) == settings.epochs) break;
    guarded.adapt(here.gradient);
    momentum.take(guarded->correct(here.gradient, model.passes++), stopping.noise(), coef, here);
    // The loss is carried along by subtraction, which a steep fall leaves without digits.
    if (here.loss < 1e-4 * measured) {
      here = objective.slope(coef, weight);
      measured = here.loss;
    }
  }
  model.coef = std::move(coef);
  objective.publish(model);
  model.evidence = filled(terms, kInfinity, threads);
  if (out.converged) note_least(here.loss * weight, model);
  return out;
}

}  // namespace gramian::sgd
