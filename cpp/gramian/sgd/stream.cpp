// An update that picks its own steps. It learns from the chunk in time that follows the chunk's
// size, and keeps an estimate from above of the loss on all the rows. The least loss never falls as
// rows are added, so the model is near the least while that estimate is near the last least found.
// When it no longer is, the least is found again from the stream's Memory.
#include <utility>

#include "gramian/sgd/objective.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::sgd {
namespace {

// As in Purpose. A first chunk is taken to have a strong signal.
double missed_by(const Model& model) {
  return model.seen.rows > 0 ? std::min(std::exp(model.doubt) / 2, 1e3) : 0.01;
}

// Makes `model.coef` the answer. Returns the loss on the objective's rows, as in Learnt.
double conclude(Objective& objective, double sum_of_squares, double weight, Model& model) {
  const double penalty = objective.penalty(model.coef) + objective.ridge * model.rest.penalty;
  objective.set_level(model.rest.iterate_level);
  objective.put_in_constant(model.iterate);
  objective.set_level(model.rest.coef_level);
  objective.publish(model);
  return sum_of_squares / weight + penalty;
}

// The columns that vary, and their entries.
struct Census {
  static constexpr double kEntriesEach = 22, kRowsEach = 1.25;

  explicit Census(const Model& model)
      : total(model.rest), rows(static_cast<double>(model.seen.rows)) {
    const Scales& seen = model.seen;
    for (int j = 0; j < model.terms(); ++j) {
      if (seen.peak[j] == 0) continue;
      ++total.columns;
      total.entries += seen.entries[j];
      total.capped += std::min(seen.entries[j], kAmpleEntries);
      peak_share += std::min(square(seen.peak[j]) / seen.squares[j], 1.0) / model.terms();
    }
  }

  // With fewer rows or entries the least loss fits the noise, and steps that stop short predict
  // better.
  bool is_met_by(double their_rows, double entries) const {
    return entries >= kEntriesEach * total.columns && their_rows >= kRowsEach * total.columns;
  }
  double size() const { return rows + total.entries; }
  bool is_long() const { return size() > kLeastCapacity / 4; }
  // As with words: the entries are mostly in a few columns. A refit would be slow, and fit noise.
  bool is_lopsided() const { return is_long() && !is_met_by(rows, total.capped); }

  // Twice what determines the columns, or 0 if no window could do so. None is needed once each
  // column has many rows, unless single rows dominate many columns at once.
  std::int64_t window_capacity() const {
    const bool is_heavy = square(peak_share) * total.entries > 2 * rows;
    if (is_long() && rows > 32 * total.columns && !is_heavy) return 0;
    const double entries = std::max(is_lopsided() ? total.capped : total.entries, 1.0);
    const double needed =
        size() * total.columns * std::max(kEntriesEach / entries, kRowsEach / rows);
    if (needed > kMostCapacity) return 0;
    return static_cast<std::int64_t>(std::clamp(2 * needed, kLeastCapacity, kMostCapacity));
  }

  Rest total;
  double rows;
  double peak_share = 0;  // A column's share of squares in its largest row, on average.
};

// The same moments with a ridge that is `share` of each column's squares.
std::shared_ptr<const Moments> with_ridge(Moments moments, double share) {
  for (int j = 0; j < moments.terms; ++j) {
    moments.cross.set(j, j, moments.cross(j, j) * Wide{1 + share});
  }
  return std::make_shared<Moments>(std::move(moments));
}

class Update {
 public:
  // `model` has the scales of all the rows, of which `chunk` counts the new ones.
  Update(const Model& before, const RowPasses& rows, const Settings& settings, Tally chunk,
         Model& model)
      : before_(before),
        model_(model),
        chunk_(chunk),
        objective_(rows, model.seen, settings,
                   {.streaming = true,
                    .floor = model.pool.add(model.seen),
                    .more_length = before.rest.length,
                    .missed = missed_by(before)}),
        terms_(rows.terms),
        ridge_(settings.total_ridge(model.seen.rows)),
        old_coef_(before.coef) {
    objective_.take_out_constant(old_coef_);
    objective_.set_level(before.rest.coef_level);
  }

  // Returns the loss on the chunk, as in Learnt.
  double finish() { return conclude(objective_, chunk_loss_, chunk_.weight, model_); }

  // Takes the least loss of all the rows.
  void solve(const std::shared_ptr<const Moments>& moments) {
    const Solution best(
        moments,
        {.intercept = objective_.centred(), .ridge = ridge_, .threads = objective_.rows.threads});
    model_.coef.assign(best.predictor.slopes[0], best.predictor.slopes[0] + terms_);
    objective_.take_out_constant(model_.coef);
    model_.least = model_.bound =
        best.ssr[0] + model_.seen.weight * objective_.penalty(model_.coef);
    model_.doubt = before_.doubt;
    settle();
  }

  // One implicit step by the whole chunk. It cannot overshoot, whatever the rows.
  void step() {
    Slope here = objective_.sums(old_coef_);
    weigh_doubt(here.loss);
    const double loss = step_from(old_coef_, std::move(here));
    if (before_.seen.rows == 0) {
      model_.least = model_.bound = loss;
      return;
    }
    // Correlated columns can make the move cost the earlier rows more than its stiffness says.
    const double of_move = 4 * std::max(loss - chunk_loss_, 0.0);
    model_.bound =
        before_.bound + of_move + chunk_loss_ * (model_.seen.weight / before_.seen.weight);
  }

  // A step for each batch, which outgrows a poor start sooner than implicit steps do. The answer is
  // an average of the iterates.
  void walk() {
    const int threads = objective_.rows.column_threads;
    Walk walk{before_.iterate, static_cast<double>(before_.seen.rows), zeros(terms_, threads)};
    objective_.take_out_constant(walk.position);
    Vector kept(terms_);
    Shrinkage shrinkage;
    if (ridge_ > 0) shrinkage = {Vector(terms_), Vector(terms_)};
    const Averaging plan{.before = before_.seen.in(),
                         .now = model_.seen.in(),
                         .centred = objective_.centred(),
                         .coef = old_coef_.data(),
                         .iterate = walk.position.data(),
                         .kept = kept.data(),
                         .ridge = ridge_ > 0 ? shrinkage.ridge.data() : nullptr,
                         .anchor = shrinkage.anchor.data(),
                         .power = objective_.average_power(),
                         .flat_loss = objective_.flat_loss(),
                         .whole_ridge = ridge_ / chunk_.weight,
                         .fixed_share = objective_.settings.ridge / ridge_};
    const auto [leverage] = over_columns(terms_, threads, scales_kernels().plan, plan).of;
    objective_.set_level(before_.rest.iterate_level);
    walk = objective_.descend(std::move(walk), shrinkage, model_.passes++);
    objective_.set_level(before_.rest.coef_level);
    if (is_shock(walk.loss)) return step();
    weigh_doubt(walk.loss);
    over_columns(terms_, threads, scales_kernels().average, old_coef_.data(), kept.data(),
                 walk.mass, walk.sum.data());
    model_.coef = std::move(walk.sum);
    model_.iterate = std::move(walk.position);
    Slope here = objective_.sums(model_.coef);
    chunk_loss_ = here.loss;
    if (!(chunk_loss_ <= objective_.flat_loss())) return step();
    for (std::size_t j = 0; j < shrinkage.ridge.size(); ++j) {
      here.gradient[j] += shrinkage.ridge[j] * chunk_.weight * model_.coef[j];
    }
    if (is_unfinished(here, leverage)) step_from(model_.coef, std::move(here));
  }

 private:
  // The earlier rows resist a coefficient's move by its column's squares in them. A column that is
  // new or rare would resist nothing, and take a huge coefficient. So it has the steps' own scale.
  double step_from(Vector coef, Slope here) {
    Vector stiffness(terms_);
    for (int j = 0; j < terms_; ++j) {
      const double then = before_.seen.information(j, objective_.centred());
      const double now = model_.seen.information(j, objective_.centred()) + ridge_;
      const double metric = objective_.metric()[j];
      const double of_steps = metric > 0 ? model_.seen.weight / metric : 0;
      const bool is_rare = before_.seen.rows > 0 && (then == 0 || of_steps > 1.01 * now);
      stiffness[j] = is_rare ? of_steps : then + ridge_;
    }
    const double loss = minimise(objective_, stiffness, std::move(here), coef);
    model_.coef = std::move(coef);
    settle();
    return loss;
  }

  void settle() {
    model_.iterate = model_.coef;
    chunk_loss_ = objective_.sums(model_.coef).loss;
  }

  // Whether some of the chunk's rows were missed by so much that their steps, which share a miss
  // among all the columns, have spoilt the sound coefficients.
  bool is_shock(double loss) const {
    if (before_.seen.rows == 0) return false;
    const double usual =
        missed_by(before_) * before_.seen.information(terms_, objective_.centred());
    return !(loss <= usual * (0.2 + 10 * chunk_.weight / before_.seen.weight));
  }

  // Whether the chunk's gradient promises a fall in its loss that noise does not explain. Noise
  // alone would promise the share of it that is the rows' mean leverage.
  bool is_unfinished(const Slope& here, double leverage) const {
    const double of_noise = leverage / static_cast<double>(chunk_.rows);
    const double notable = 0.02 + of_noise + std::min(3 * of_noise, 0.2);
    if (notable >= 1) return false;
    Vector gradient = here.gradient;
    scale(gradient, 1 / model_.seen.weight, objective_.rows.column_threads);
    return model_.seen.weight * objective_.steepness(gradient) > notable * here.loss;
  }

  // `loss` is that of the chunk's rows before they were learnt. About the last twelfth of the
  // stream counts.
  void weigh_doubt(double loss) {
    const double flat = objective_.flat_loss() * (chunk_.weight / model_.seen.weight);
    const double kept = raised(static_cast<double>(before_.seen.rows) / model_.seen.rows, 12);
    const double missed = kept * missed_by(before_) + (1 - kept) * (flat > 0 ? loss / flat : 1);
    model_.doubt = std::log(2 * std::clamp(missed, 1e-30, 1e3));
  }

  const Model& before_;
  Model& model_;
  const Tally chunk_;
  Objective objective_;
  const int terms_;
  const double ridge_;  // For the sum of squares.
  Vector old_coef_;
  double chunk_loss_ = 0;  // At the model's coefficients.
};

std::shared_ptr<Moments> all_moments(const Model& before, const Moments* old, const RowPasses& rows,
                                     const Model& model, const Settings& settings) {
  Moments all = moments_of(rows.storage(), model.seen, rows.threads);
  if (old) {
    all.merge(*old);
  } else {
    const double ridge = settings.total_ridge(before.seen.rows);
    all.merge(guess_moments(before.seen, before.coef, settings.intercept, ridge));
  }
  all.check_overflow();
  return std::make_shared<Moments>(std::move(all));
}

}  // namespace

bool is_determined(const Model& model) {
  const Census census(model);
  return census.is_met_by(census.rows, census.total.entries);
}

Learnt update_automatic(const Model& before, const Moments* old_moments,
                        const std::function<std::shared_ptr<Window>()>& open_window,
                        RowPasses& rows, const Settings& settings) {
  Learnt out{{.seen = rows.scales(),
              .passes = before.passes,
              .least = before.least,
              .rest = before.rest,
              .pool = before.pool}};
  Model& model = out.model;
  if (model.seen.rows == 0) return nothing_learnt(before.seen.dropped + model.seen.dropped);
  const Tally chunk{.rows = model.seen.rows, .weight = model.seen.weight};
  model.seen.follow(before.seen, rows.column_threads);
  const Census census(model);
  auto& [moments, window, capacity] = out.memory;
  if (!open_window) {
    moments = all_moments(before, old_moments, rows, model, settings);
  } else {
    capacity = census.window_capacity();
    out.held = hold(rows.storage(), capacity);
  }
  // Implicit steps keep a model near the least loss. To get there first takes a refit.
  bool has_start = before.bound < kInfinity;
  if (out.held.count() > 0) {
    window = open_window();
    const HeldRows& old = window->rows;
    has_start |= census.is_met_by(static_cast<double>(old.count() + out.held.count()),
                                  static_cast<double>(old.values.size() + out.held.values.size()));
  }
  Update update(before, rows, settings, chunk, model);
  const bool solve_is_cheap = moments && rows.terms <= 32 + chunk.rows / 4;
  if (census.is_met_by(census.rows, census.total.entries) &&
      (moments || (has_start && !census.is_lopsided()))) {
    if (!solve_is_cheap) update.step();
    const double exact = 1e-20 * model.seen.squares[rows.terms];
    const bool is_near = model.bound <= 1.2 * model.least + exact;
    if (moments && !is_near) update.solve(moments);
    out.needs_refit = window && (!is_near || window->rows.size() + out.held.size() > capacity);
  } else {
    if (solve_is_cheap) {
      update.solve(with_ridge(*moments, rows.terms / static_cast<double>(model.seen.rows)));
    } else {
      update.walk();
    }
    model.bound = kInfinity;
  }
  out.losses = {update.finish()};
  return out;
}

Learnt refit(const Model& before, RowPasses& rows, std::int64_t new_rows, const Window& window,
             Vector centre, const Settings& settings) {
  const SparseData& all = *rows.storage().sparse;
  Data rest = all.rest;
  rest.rows = new_rows;
  const SparseData head{rest, all.columns, all.starts, all.indices, all.values, all.entries};
  const auto chunk = sparse_passes(head, rows.threads);
  Learnt out{{.seen = chunk->scales(), .coef = before.coef, .rest = before.rest}};
  Model& model = out.model;
  const double chunk_weight = model.seen.weight;
  model.seen.follow(before.seen, rows.column_threads);
  const Scales held = rows.scales();
  Objective objective(rows, model.seen, settings);
  objective.set_level(before.rest.coef_level);
  objective.take_out_constant(model.coef);
  objective.take_out_constant(centre);

  const double ridge = settings.total_ridge(model.seen.rows);
  Slope here = objective.sums(model.coef);
  here.loss += window.loss + model.seen.weight * objective.penalty(model.coef);
  Vector stiffness(rows.terms);
  for (int j = 0; j < rows.terms; ++j) {
    const double gap = (held.mean[j] - (objective.centred() ? model.seen.mean[j] : Wide{})).hi;
    const double of_held = held.squares[j] + held.weight * gap * gap;
    const double folded = std::max(model.seen.information(j, objective.centred()) - of_held, 0.0);
    const double move = model.coef[j] - centre[j], shrunk = window.ridge * centre[j];
    here.loss += window.trust * (folded * move - 2 * shrunk) * move;
    here.gradient[j] += window.trust * (folded * move - shrunk) + ridge * model.coef[j];
    stiffness[j] = window.trust * folded + ridge;
  }
  model.least = model.bound = minimise(objective, stiffness, std::move(here), model.coef);
  model.iterate = model.coef;

  Objective of_chunk(*chunk, model.seen, settings);
  of_chunk.set_level(before.rest.coef_level);
  out.losses = {conclude(of_chunk, of_chunk.sums(model.coef).loss, chunk_weight, model)};
  return out;
}

}  // namespace gramian::sgd
