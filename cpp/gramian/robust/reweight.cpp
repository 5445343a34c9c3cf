#include "gramian/robust/reweight.hpp"

#include <utility>

#include "gramian/robust/accelerator.hpp"

namespace gramian::robust {
namespace {

using Kind = Criterion::Kind;
using Shape = Loss::Shape;

// Leaps begin once steps are this short, in scales: by then the local minimum has been chosen.
// The bisquare at a moving scale has no objective to hold a leap to that minimum, and waits longer.
constexpr double kNear = 0.05, kVeryNear = 0.002;
// The median of few residuals has kinks, and so several resting points, between which even a short
// leap can cross. Steps are cheap there, and this many are taken as they come.
constexpr int kFewRows = 200, kPatience = 150;
// The longest leap, in scales. The weights are far from linear in the fit over a longer one.
constexpr double kLongestLeap = 0.25;
// With no objective to check it against, a guided step is taken if it is at most this much of the
// step before.
constexpr double kProgress = 0.95;
// Under a hard loss the step is a smooth function of the fit only if the rows are this many.
constexpr std::int64_t kSmoothFrom = 10000;

// Whether the step from `now` to `next` goes against the one that led from `before`.
bool turns_back(const Hyperplane& before, const Hyperplane& now, const Hyperplane& next,
                const Coordinates& coordinates) {
  double along = 0;
  for (int i = 0; i < now.rows() * now.columns(); ++i) {
    const double unit = coordinates.unit[i % now.columns()];
    along += ((now[0][i] - before[0][i]) * unit) * ((next[0][i] - now[0][i]) * unit);
  }
  return along < 0;
}

// Decides how far to go along each step: to its end, beyond it, or half of the way.
class Pacer {
 public:
  Pacer(const WeightedRows& rows, const Criterion& criterion)
      : rows_(rows), criterion_(criterion), accelerator_(rows.coordinates) {
    if (criterion.kind == Kind::rescaled && rows.sizes.count <= kFewRows) resume_ = kPatience;
  }

  double last_move() const { return last_move_; }
  bool may_leap() const { return may_leap_; }
  bool leapt() const { return leapt_; }
  void leap_failed() { accelerator_.forget(); }

  Hyperplane destination(const Estimate& now, const PlaneStep& step) {
    const bool unchecked = !now.assessment.has_objective();
    // With no objective to check a leap against, a longer step after it is the sign of a bad one.
    if (leapt_ && unchecked && step.move > 2 * last_move_) {
      ++setbacks_;
      resume_ = now.steps + 2 * setbacks_;
    }
    last_move_ = step.move;
    may_leap_ = is_time_to_leap(now, step.move);
    Hyperplane end = step.plane;
    if (may_leap_) {
      const double room = std::max(1.0, kLongestLeap * now.assessment.scale / step.move);
      leapt_ = accelerator_.leap(now.plane, end, room);
    } else {
      leapt_ = false;
      accelerator_.forget();
    }
    // A leap across a kink can fail every time, and leave the steps swinging to and fro.
    if (!leapt_ && unchecked && now.steps >= 2 * kPatience &&
        turns_back(before_, now.plane, end, rows_.coordinates)) {
      move_part_way(end, now.plane, 0.5);
    }
    if (now.steps + 1 >= 2 * kPatience) before_ = now.plane;
    return end;
  }

 private:
  bool is_time_to_leap(const Estimate& now, double move) const {
    const bool smooth = now.assessment.loss.shape != Shape::hard ||
                        (criterion_.trims() && rows_.sizes.count >= kSmoothFrom);
    const bool cautious = criterion_.kind == Kind::rescaled && criterion_.shape == Shape::bisquare;
    const bool near = move < (cautious ? kVeryNear : kNear) * now.assessment.scale;
    // Steps that are still long after so many go round a resting point that repels them.
    const bool circling = now.steps >= kPatience;
    return smooth && (near || circling) && now.steps >= resume_;
  }

  const WeightedRows& rows_;
  const Criterion& criterion_;
  Accelerator accelerator_;
  Hyperplane before_;  // Where the last step began, once there have been enough to swing.
  double last_move_ = kInfinity;
  int setbacks_ = 0;
  int resume_ = 0;  // The step from which leaps are allowed.
  bool may_leap_ = false, leapt_ = false;
};

// One run of the loop. A step is full, which solves the weighted problem, or guided, which reuses
// the factor of an earlier one. Only a full step gives a solution, or shows that a fit is at rest.
class Reweighting {
 public:
  Reweighting(WeightedRows& rows, const Criterion& criterion, Stop stop, const Solution* guide)
      : rows_(rows), criterion_(criterion), stop_(stop), guide_(guide), pacer_(rows, criterion) {}

  Estimate run(Hyperplane start) {
    now_.assessment = assess(start);
    now_.plane = std::move(start);
    State state = State::moving;
    while (state == State::moving) state = advance();
    now_.converged = state == State::at_rest;
    return std::move(now_);
  }

 private:
  enum class State { moving, at_rest, stopped };

  State advance() {
    if (!(now_.assessment.scale < kInfinity)) return State::stopped;
    // All the rows take one more step, for its solution. On a block nobody wants that.
    if (rows_.block && now_.steps == stop_.steps) return State::stopped;

    const bool hard = now_.assessment.loss.shape == Shape::hard;
    const bool changed = rows_.weigh(now_.assessment.loss, hard && now_.steps > 0);
    if (!changed && !guided_) return State::at_rest;

    std::optional<PlaneStep> step = changed ? guided_step() : std::nullopt;
    guided_ = step.has_value();
    if (!guided_) step = full_step();
    if (!step) return State::stopped;
    ++now_.steps;
    if (is_negligible(*step)) return State::at_rest;
    if (now_.steps > stop_.steps) return State::stopped;
    return follow(*step);
  }

  Assessment assess(const Hyperplane& plane) {
    rows_.measure(plane);
    return criterion_.judge(rows_.sizes, rows_.coordinates.floor(plane));
  }

  std::optional<PlaneStep> full_step() {
    std::optional<PlaneStep> step = rows_.step();
    now_.solution = step ? std::move(step->solution) : std::nullopt;
    guide_ = now_.solution ? &*now_.solution : nullptr;
    return step;
  }

  // Empty where only a full step will do.
  std::optional<PlaneStep> guided_step() const {
    const Assessment& assessment = now_.assessment;
    // The path is of no account once the local minimum is chosen, or if the loss has no other.
    const bool chosen = pacer_.may_leap() && !rose_;
    const bool convex = assessment.loss.shape == Shape::huber && rows_.sizes.count > kFewRows;
    const bool has_factor = guide_ || now_.steps > 0;
    if (!(chosen || convex) || !has_factor || now_.steps >= stop_.steps) return {};

    std::optional<PlaneStep> step = rows_.guided_step(guide_);
    const double longest = assessment.has_objective() ? kInfinity : kProgress * pacer_.last_move();
    if (!step || !(step->move < longest)) return {};
    // The caller wants a solution for all the rows, so this may not be their last step.
    const double shortest =
        std::max(stop_.tolerance * assessment.scale, rows_.coordinates.jitter(step->plane));
    if (!rows_.block && step->move <= shortest) return {};
    return step;
  }

  // Whether the step is within the tolerance, or is rounding that has ceased to shrink.
  bool is_negligible(const PlaneStep& step) const {
    return step.move <= stop_.tolerance * now_.assessment.scale ||
           (step.move >= pacer_.last_move() && step.move <= rows_.coordinates.jitter(step.plane));
  }

  State follow(const PlaneStep& step) {
    Hyperplane plane = pacer_.destination(now_, step);
    Assessment assessment = assess(plane);
    if (pacer_.leapt() && assessment.objective > now_.assessment.objective * (1 + 1e-11)) {
      pacer_.leap_failed();
      plane = step.plane;
      assessment = assess(plane);
    }
    rose_ = assessment.objective > now_.assessment.objective;
    if (rose_ && criterion_.trims() && !guided_) return State::at_rest;
    now_.plane = std::move(plane);
    now_.assessment = assessment;
    return State::moving;
  }

  WeightedRows& rows_;
  const Criterion& criterion_;
  const Stop stop_;
  const Solution* guide_;
  Pacer pacer_;
  Estimate now_;
  bool guided_ = false;  // The last step was guided.
  bool rose_ = false;    // The last step raised the objective.
};

}  // namespace

void move_part_way(Hyperplane& plane, const Hyperplane& goal, double part) {
  for (int i = 0; i < plane.rows() * plane.columns(); ++i) {
    plane[0][i] += part * (goal[0][i] - plane[0][i]);
  }
}

Estimate reweight(WeightedRows& rows, const Criterion& criterion, Hyperplane start, Stop stop,
                  const Solution* guide) {
  return Reweighting(rows, criterion, stop, guide).run(std::move(start));
}

}  // namespace gramian::robust
