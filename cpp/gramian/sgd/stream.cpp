// An update that picks its own steps, by a chunk whose predecessors are gone. The iterate goes on
// from where it was, and the answer is an average of the iterates, kept column by column.
#include "gramian/sgd/stream.hpp"

#include <utility>

namespace gramian::sgd {
namespace {

// As in Purpose. A first chunk is taken to have a strong signal.
double missed_by(const Model& model) {
  return model.seen.rows > 0 ? std::min(std::exp(model.doubt) / 2, 1e3) : 0.01;
}

// What is needed of the chunk's own scales, once they have been merged with the earlier ones.
struct ChunkTotals {
  double rows, weight;
};

class Update {
 public:
  // `model` has its scales, and is filled in by `run`.
  Update(const Model& before, const RowPasses& rows, const Settings& settings, ChunkTotals chunk,
         Floor floor, Model& model)
      : before_(before),
        model_(model),
        chunk_(chunk),
        objective_(rows, model.seen, settings,
                   {.streaming = true,
                    .floor = floor,
                    .more_length = before.rest.length,
                    .missed = missed_by(before)}),
        eras_{before.seen.in(), model.seen.in(), objective_.centred(), floor,
              settings.total_ridge(model.seen.rows)},
        terms_(rows.terms),
        flat_loss_(model.seen.information(terms_, objective_.centred())) {}

  // Returns the loss on the chunk, as in Learnt.
  double run() {
    const bool has_huge_row = start();
    Slope slope = has_huge_row ? solve_chunk() : take_passes();
    Judgement judgement = judge(model_.coef, std::move(slope));
    if (is_worse_than_flat(judgement)) {
      judgement = retreat(judgement.all, model_.coef);
      model_.iterate = model_.coef;
    }
    model_.past = std::move(judgement.all);
    const double penalty =
        objective_.penalty(model_.coef) + objective_.ridge * before_.rest.penalty;
    objective_.set_level(before_.rest.iterate_level);
    objective_.put_in_constant(model_.iterate);
    objective_.set_level(before_.rest.coef_level);
    objective_.publish(model_);
    return judgement.chunk / chunk_.weight + penalty;
  }

 private:
  struct Judgement {
    double chunk;  // Its sum of squares.
    Slope all;     // An estimate for all the rows seen.
  };

  template <class Result, class... Parameters, class... Arguments>
  Result by_column(Result (*pass)(Parameters...), const Arguments&... arguments) const {
    return over_columns(terms_, objective_.rows.column_threads, pass, arguments...);
  }

  // Returns whether many of the columns have a new spike.
  bool start() {
    for (Vector* array : {&old_coef_, &kept_, &model_.iterate}) *array = Vector(terms_);
    if (eras_.ridge > 0) shrinkage_ = {Vector(terms_), Vector(terms_)};
    const WalkStart start{.old_coef = before_.coef.data(),
                          .old_iterate = before_.iterate.data(),
                          .coef = old_coef_.data(),
                          .iterate = model_.iterate.data(),
                          .kept = kept_.data(),
                          .ridge = eras_.ridge > 0 ? shrinkage_.ridge.data() : nullptr,
                          .anchor = shrinkage_.anchor.data(),
                          .power = objective_.average_power(),
                          .y_squares = flat_loss_,
                          .whole_ridge = eras_.ridge / chunk_.weight,
                          .fixed_share = objective_.settings.ridge / eras_.ridge};
    const auto [jumps, spikes, leverage, tails] =
        by_column(stream_kernels().start, eras_, start).of;
    leverage_ = leverage;
    objective_.quicken(leverage, tails / terms_);
    objective_.take_out_constant(old_coef_);
    objective_.take_out_constant(model_.iterate);
    has_jumps_ = jumps > 0;
    return 4 * spikes > terms_;
  }

  // An entry far beyond its column's others magnifies that coefficient's error. A step would share
  // the huge residual among all the columns, so first those that have jumped take it alone.
  void refit_jumps() {
    objective_.set_level(before_.rest.iterate_level);
    const Vector gradient = objective_.sums(model_.iterate).gradient;
    Vector move = gradient;
    by_column(stream_kernels().aim_at_jumps, eras_, move.data());
    double bend = objective_.sums(move, false).loss;
    if (eras_.ridge > 0) bend += eras_.ridge * dot(move, move);
    if (bend > 0) add_multiple(move.data(), -dot(move, gradient) / bend, model_.iterate);
  }

  // A row that is huge in many columns makes them nearly collinear, and leaves the steps on other
  // rows too short to learn from. So conjugate gradients minimise the chunk's loss, plus each
  // coefficient's squared move from the last answer times its column's earlier squares.
  Slope solve_chunk() {
    objective_.set_level(before_.rest.coef_level);
    // Not old_coef_, which is reined: sound coefficients look wild if their effects on the row
    // cancel.
    Vector coef = before_.coef;
    objective_.take_out_constant(coef);
    Slope here = objective_.sums(coef);
    constexpr int kMostSteps = 60;
    Vector metric = objective_.metric(), aim(terms_), move = zeros(terms_);
    scale(metric, 1 / model_.seen.weight, 1);
    double last_steepness = kInfinity;
    // One idle step proves nothing: it may have been spent on the huge row.
    for (int step = 0, idle = 0; step < kMostSteps && idle < 2; ++step) {
      for (int j = 0; j < terms_; ++j) aim[j] = metric[j] * here.gradient[j];
      const double steepness = dot(aim, here.gradient);
      const double momentum = steepness / std::exchange(last_steepness, steepness);
      for (int j = 0; j < terms_; ++j) move[j] = momentum * move[j] - aim[j];
      const Slope bend = bend_along(move);
      if (!(bend.loss > 0)) break;
      const double length = steepness / bend.loss, fall = length * steepness;
      add_multiple(move.data(), length, coef);
      add_multiple(bend.gradient.data(), length, here.gradient);
      here.loss -= fall;
      if (here.loss <= 1e-20 * flat_loss_) break;
      idle = fall < 1e-3 * here.loss ? idle + 1 : 0;
    }
    model_.doubt = std::log(2 * missed_by(before_));
    ++model_.passes;
    model_.iterate = model_.coef = std::move(coef);
    return objective_.sums(model_.coef);
  }

  // move . H move and H move, for the curvature H of what solve_chunk minimises.
  Slope bend_along(const Vector& move) const {
    Slope bend = objective_.sums(move, false);
    for (int j = 0; j < terms_; ++j) {
      const double pull = (before_.seen.information(j, eras_.centred) + eras_.ridge) * move[j];
      bend.gradient[j] += pull;
      bend.loss += pull * move[j];
    }
    return bend;
  }

  // Returns the chunk's sums at the new answer.
  Slope take_passes() {
    if (has_jumps_) refit_jumps();
    Slope slope = descend(true);
    // The metric is that of the chunk as a whole. Where a few of its rows hold most of a column,
    // much of a pass can be over before they come, and it takes another.
    constexpr int kMostRepeats = 6;
    for (int repeat = 0; repeat < kMostRepeats && is_unfinished(slope); ++repeat) {
      const double loss = slope.loss;
      slope = descend(false);
      if (slope.loss > 0.9 * loss) break;
    }
    return slope;
  }

  // One pass of steps. Returns the chunk's sums at the new answer.
  Slope descend(bool first) {
    objective_.set_level(before_.rest.iterate_level);
    Walk walk{std::move(model_.iterate), static_cast<double>(before_.seen.rows),
              zeros(terms_, objective_.rows.column_threads)};
    // Walks that shared a repeat would each miss the few rows that it is for.
    walk = objective_.descend(std::move(walk), shrinkage_, model_.passes++, !first);
    if (first) weigh_doubt(walk.loss);
    by_column(stream_kernels().average, old_coef_.data(), kept_.data(), walk.mass, walk.sum.data());
    model_.coef = std::move(walk.sum);
    model_.iterate = std::move(walk.position);
    objective_.set_level(before_.rest.coef_level);
    return objective_.sums(model_.coef);
  }

  // Whether the chunk's gradient promises a fall in its loss that noise does not explain. Noise
  // alone would promise the share of it that is the rows' mean leverage.
  bool is_unfinished(const Slope& slope) const {
    const double of_noise = leverage_ / chunk_.rows;
    const double notable = 0.02 + of_noise + std::min(3 * of_noise, 0.2);
    if (notable >= 1 || slope.loss <= 1e-20 * flat_loss_) return false;
    Vector gradient = slope.gradient;
    for (std::size_t j = 0; j < shrinkage_.ridge.size(); ++j) {
      gradient[j] += shrinkage_.ridge[j] * chunk_.weight * model_.coef[j];
    }
    const double weight = model_.seen.weight;
    scale(gradient, 1 / weight, objective_.rows.column_threads);
    return weight * objective_.steepness(gradient) > notable * slope.loss;
  }

  // `loss` is that of the chunk's rows before they were learnt. About the last twelfth of the
  // stream counts.
  void weigh_doubt(double loss) {
    const double flat = flat_loss_ * (chunk_.weight / model_.seen.weight);
    const double kept = raised(1 - chunk_.rows / static_cast<double>(model_.seen.rows), 12);
    const double missed = kept * missed_by(before_) + (1 - kept) * (flat > 0 ? loss / flat : 1);
    model_.doubt = std::log(2 * std::clamp(missed, 1e-30, 1e3));
  }

  // The estimate for all the rows errs high, and takes much of an honest move for a loss. So it
  // counts only where averaging is no guard: early on, or if the chunk outweighs all before it. Nor
  // does it count against a model that predicts new rows well. The margin lets a weak fit, which is
  // level with no slopes but for noise, go on.
  bool is_worse_than_flat(const Judgement& judgement) const {
    const bool unguarded = model_.seen.rows < 200 || leverage_ > 0.9 * terms_;
    const bool suspect = unguarded && missed_by(model_) > 0.9;
    const double loss = suspect ? judgement.all.loss : judgement.chunk;
    return !(loss <= 1.01 * flat_loss_);
  }

  // Judges coefficients on all the rows seen, given the chunk's sums. For the earlier rows there is
  // their sum of squares and its gradient at the last answer.
  Judgement judge(const Vector& coef, Slope all) const {
    const double chunk = all.loss;
    if (before_.seen.rows == 0) return {chunk, std::move(all)};
    const double residual = objective_.centred() ? earlier_mean_residual(coef) : 0;
    const Memory memory{before_.coef.data(), before_.past.gradient.data(), coef.data(),
                        before_.seen.weight * residual};
    const auto [change] = by_column(stream_kernels().recall, eras_, memory, all.gradient.data()).of;
    all.loss += std::max(before_.past.loss + change, 0.0) + memory.pull * residual;
    return {chunk, std::move(all)};
  }
  Judgement judge(const Vector& coef) const { return judge(coef, objective_.sums(coef)); }

  // The earlier rows were taken about their own means.
  double earlier_mean_residual(const Vector& coef) const {
    const Scales &then = before_.seen, &now = model_.seen;
    const double rest = before_.rest.coef_level;
    return rest / then.weight - rest / now.weight - (then.mean[terms_] - now.mean[terms_]).hi +
           by_column(stream_kernels().mean_residual, eras_, coef.data()).of[0];
  }

  // Scales `coef` to where the loss is least.
  Judgement retreat(const Slope& here, Vector& coef) const {
    Judgement flat = judge(zeros(terms_));
    const double fall = -dot(flat.all.gradient, coef);
    const double factor = fall / (fall + dot(here.gradient, coef));
    if (fall > 0 && factor > 0 && factor < 1) {
      for (double& value : coef) value *= factor;
      if (Judgement scaled = judge(coef); scaled.all.loss <= flat_loss_) return scaled;
    }
    std::ranges::fill(coef, 0);
    flat.all.loss = flat_loss_;
    return flat;
  }

  const Model& before_;
  Model& model_;
  const ChunkTotals chunk_;
  Objective objective_;
  const Eras eras_;
  const int terms_;
  const double flat_loss_;  // That of no slopes.
  double leverage_ = 0;     // The sum of the chunk's shares of the columns' squares.
  bool has_jumps_ = false;
  Vector old_coef_, kept_;  // As in WalkStart.
  Shrinkage shrinkage_;
};

}  // namespace

Learnt update_automatic(const Model& before, RowPasses& rows, const Settings& settings) {
  Learnt out{
      {.seen = rows.scales(), .passes = before.passes, .rest = before.rest, .pool = before.pool}};
  Scales& seen = out.model.seen;
  if (seen.rows == 0) return nothing_learnt(before.seen.dropped + seen.dropped);
  const ChunkTotals chunk{static_cast<double>(seen.rows), seen.weight};
  seen.follow(before.seen, rows.column_threads);
  const Floor floor = out.model.pool.add(seen);
  out.losses = {Update(before, rows, settings, chunk, floor, out.model).run()};
  return out;
}

}  // namespace gramian::sgd
