#include "gramian/robust/reweight.hpp"

#include <deque>
#include <numeric>
#include <utility>

namespace gramian::robust {
namespace {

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

// Reweighting converges linearly. Anderson's (1965) acceleration leaps to the combination of the
// last few results whose steps, combined likewise, come nearest to cancelling.
class Accelerator {
 public:
  explicit Accelerator(const Frame& frame) : unit_(frame.unit) {}

  void forget() {
    history_.clear();
    stride_ = 1;
  }

  // Records a step, and moves its end further if it can, to at most `room` times its length.
  bool leap(const Plane& from, Plane& to, double room) {
    const int count = to.rows() * to.columns();
    Record now{{to[0], to[0] + count}, std::vector<double>(count)};
    for (int i = 0; i < count; ++i) now.move[i] = (to[0][i] - from[0][i]) * unit_[i % to.columns()];
    Record best = now;
    std::vector<Record> basis;
    for (Record change : history_) {
      change.add(-1, now);
      const double before = change.dot(change);
      for (const Record& other : basis) change.remove(other);
      if (!(change.dot(change) > 1e-8 * before)) continue;
      best.remove(change);
      basis.push_back(std::move(change));
    }
    history_.push_front(std::move(now));
    if (history_.size() > kDepth) history_.pop_back();
    // Near a saddle the steps grow, and that combination lies behind. Then lengthen them instead.
    const Record& step = history_.front();
    double ahead = 0, squares = 0;
    for (int i = 0; i < count; ++i) {
      const double part = (best.end[i] - from[0][i]) * unit_[i % to.columns()];
      ahead += part * step.move[i];
      squares += square(part);
    }
    stride_ = ahead < 0 ? std::min(2 * stride_, kLongest) : 1;
    const double stretch = ahead < 0 ? std::min(stride_, room)
                                     : std::min(1.0, room * std::sqrt(step.dot(step) / squares));
    for (int i = 0; i < count; ++i) {
      to[0][i] = from[0][i] + stretch * ((ahead < 0 ? step : best).end[i] - from[0][i]);
    }
    return !basis.empty();
  }

 private:
  static constexpr std::size_t kDepth = 5;
  static constexpr double kLongest = 16;

  struct Record {
    std::vector<double> end, move;

    double dot(const Record& other) const {
      return std::inner_product(move.begin(), move.end(), other.move.begin(), 0.0);
    }
    void add(double factor, const Record& other) {
      for (std::size_t i = 0; i < end.size(); ++i) {
        end[i] += factor * other.end[i];
        move[i] += factor * other.move[i];
      }
    }
    void remove(const Record& other) { add(-dot(other) / other.dot(other), other); }
  };

  const std::vector<double>& unit_;
  std::deque<Record> history_;
  double stride_ = 1;
};

// Whether the step from `now` to `next` goes against the one that led from `before`.
bool turns_back(const Plane& before, const Plane& now, const Plane& next, const Frame& frame) {
  double along = 0;
  for (int i = 0; i < now.rows() * now.columns(); ++i) {
    const double unit = frame.unit[i % now.columns()];
    along += ((now[0][i] - before[0][i]) * unit) * ((next[0][i] - now[0][i]) * unit);
  }
  return along < 0;
}

}  // namespace

void move_part_way(Plane& plane, const Plane& goal, double part) {
  for (int i = 0; i < plane.rows() * plane.columns(); ++i) {
    plane[0][i] += part * (goal[0][i] - plane[0][i]);
  }
}

Estimate reweight(Rows& rows, const Criterion& criterion, Plane start, Stop stop,
                  const Solution* guide) {
  using Kind = Criterion::Kind;
  const Frame& frame = rows.frame;
  const auto judge = [&](const Plane& plane) {
    rows.measure(plane);
    return criterion.judge(rows.sizes, frame.floor(plane));
  };
  const bool trims = criterion.kind == Kind::trimmed || criterion.kind == Kind::median;
  const bool cautious =
      criterion.kind == Kind::rescaled && criterion.shape == Loss::Shape::bisquare;
  Estimate now;
  now.verdict = judge(start);
  now.plane = std::move(start);
  // Off a block the caller wants a solution, so no guided step may be short enough to be the last.
  const auto fit_to_take = [&](const Step& step, double longest) {
    const double shortest = std::max(stop.tolerance * now.verdict.scale, frame.jitter(step.plane));
    return step.move < longest && (rows.block || step.move > shortest);
  };
  Accelerator accelerator(frame);
  Plane before;
  int setbacks = 0;
  const bool few = rows.sizes.count <= kFewRows;
  int resume = criterion.kind == Kind::rescaled && few ? kPatience : 0;
  bool leapt = false, may_leap = false, guided = false, rose = false;
  for (double last_move = kInfinity; now.verdict.scale < kInfinity;) {
    if (rows.block && now.steps == stop.steps) break;  // Nobody wants the solution after it.
    const bool hard = now.verdict.loss.shape == Loss::Shape::hard;
    const bool changed = rows.weigh(now.verdict.loss, hard && now.steps > 0);
    now.converged = !changed && !guided;
    if (now.converged) break;
    const bool descends = !std::isnan(now.verdict.objective);
    // Huber's loss is convex, so any path will do.
    const bool any_path =
        (may_leap && !rose) || (now.verdict.loss.shape == Loss::Shape::huber && !few);
    std::optional<Step> step;
    if (any_path && changed && now.steps < stop.steps && (guide || now.steps > 0)) {
      step = rows.guided_step(guide);
    }
    if (step && !fit_to_take(*step, descends ? kInfinity : kProgress * last_move)) step.reset();
    guided = step.has_value();
    if (!guided) {
      step = rows.step();
      now.solution = step ? std::move(step->solution) : std::nullopt;
      guide = now.solution ? &*now.solution : nullptr;
    }
    if (!step) break;
    const Plane& next = step->plane;
    const double move = step->move;
    const bool stalled = move >= last_move && move <= frame.jitter(next);
    now.converged = stalled || move <= stop.tolerance * now.verdict.scale;
    if (++now.steps > stop.steps || now.converged) break;

    const bool smooth = !hard || (trims && rows.sizes.count >= kSmoothFrom);
    const bool near = move < (cautious ? kVeryNear : kNear) * now.verdict.scale;
    // With no objective to check a leap against, a longer step after it is the sign of a bad one.
    if (leapt && !descends && move > 2 * last_move) {
      resume = now.steps + 2 * ++setbacks;
    }
    // Steps that are still long after so many go round a resting point that repels them.
    may_leap = smooth && (near || now.steps >= kPatience) && now.steps >= resume;
    if (!may_leap) accelerator.forget();
    last_move = move;
    Plane further = next;
    leapt = may_leap && accelerator.leap(now.plane, further,
                                         std::max(1.0, kLongestLeap * now.verdict.scale / move));
    // A leap across a kink can fail every time, and leave the steps swinging to and fro.
    if (!leapt && !descends && now.steps >= 2 * kPatience &&
        turns_back(before, now.plane, further, frame)) {
      move_part_way(further, now.plane, 0.5);
    }
    Verdict verdict = judge(further);
    if (leapt && verdict.objective > now.verdict.objective * (1 + 1e-11)) {
      accelerator.forget();
      verdict = judge(further = next);
    }
    rose = verdict.objective > now.verdict.objective;
    now.converged = trims && rose && !guided;
    if (now.converged) break;
    before = std::exchange(now.plane, std::move(further));
    now.verdict = verdict;
  }
  return now;
}

}  // namespace gramian::robust
