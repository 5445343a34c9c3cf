// An update that picks its own steps. It filters the chunk, in time that follows the chunk's size,
// and keeps an estimate from above of the loss on all the rows. The least loss never falls as rows
// are added, so the model is near the least while that estimate is near the last least found. When
// it no longer is, the least is found again from the stream's Memory.
#include <numeric>
#include <utility>

#include "gramian/sgd/filter.hpp"
#include "gramian/sgd/objective.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::sgd {
namespace {

// Makes `model.coef` the answer. Returns the loss on the objective's rows, as in Learnt.
double conclude(const Objective& objective, double sum_of_squares, double weight, Model& model) {
  const double penalty = objective.penalty(model.coef) + objective.ridge * model.rest.penalty;
  objective.publish(model);
  return sum_of_squares / weight + penalty;
}

// The columns that vary, and their entries.
struct Census {
  static constexpr double kEntriesEach = 22, kRowsEach = 1.25;

  explicit Census(const Model& model)
      : seen(model.seen), total(model.rest), rows(static_cast<double>(seen.rows)) {
    double columns = 0, entries = 0, capped = 0;
    for (int j = 0; j < seen.terms(); ++j) {
      if (seen.peak[j] == 0) continue;
      ++columns;
      entries += seen.entries[j];
      capped += std::min(seen.entries[j], kAmpleEntries);
    }
    total.add({0, 0, columns, entries, capped}, 1);
  }

  // With fewer rows or entries the least loss fits the noise, and steps that stop short predict
  // better.
  bool is_met_by(double their_rows, double entries) const {
    return entries >= kEntriesEach * total.columns && their_rows >= kRowsEach * total.columns;
  }
  bool is_met() const { return is_met_by(rows, total.entries); }
  double size() const { return rows + total.entries; }
  bool is_long() const { return size() > kLeastCapacity / 4; }
  // As with words: the entries are mostly in a few columns. A refit would be slow, and fit noise.
  bool is_lopsided() const { return is_long() && !is_met_by(rows, total.capped); }

  // Whether single rows dominate many columns at once.
  bool is_heavy() const {
    double peak_share = 0;  // A column's share of squares in its largest row, on average.
    for (int j = 0; j < seen.terms(); ++j) {
      if (seen.peak[j] == 0) continue;
      peak_share += std::min(square(seen.peak[j]) / seen.squares[j], 1.0) / seen.terms();
    }
    return square(peak_share) * total.entries > 2 * rows;
  }

  // Twice what determines the columns, or 0 if no window could do so. None is needed once each
  // column has many rows, unless they are heavy.
  std::int64_t window_capacity() const {
    if (is_long() && rows > 32 * total.columns && !is_heavy()) return 0;
    const double entries = std::max(is_lopsided() ? total.capped : total.entries, 1.0);
    const double needed =
        size() * total.columns * std::max(kEntriesEach / entries, kRowsEach / rows);
    if (needed > kMostCapacity) return 0;
    return static_cast<std::int64_t>(std::clamp(2 * needed, kLeastCapacity, kMostCapacity));
  }

  const Scales& seen;
  Rest total;
  double rows;
};

// The estimate from above, after a chunk of this weight that is left with this sum of squares.
double raised_bound(const Objective& objective, const Model& before, const Model& model,
                    double chunk_loss) {
  double of_move = 0;
  const double ridge = objective.ridge * model.seen.weight;
  for (int j = 0; j < model.terms(); ++j) {
    if (objective.metric()[j] == 0) continue;
    const double move = model.coef[j] - before.coef[j];
    of_move += move * (before.seen.information(j, objective.centred()) + ridge) * move;
  }
  // Correlated columns can make a move cost the earlier rows more than their squares say.
  return before.bound + 4 * of_move + chunk_loss * (model.seen.weight / before.seen.weight);
}

bool is_near_least(const Model& model) {
  const double exact = 1e-20 * model.seen.squares[model.terms()];
  return model.bound <= 1.2 * model.least + exact;
}

// The same moments with a ridge that is `share` of each column's squares.
std::shared_ptr<const Moments> with_ridge(Moments moments, double share) {
  for (int j = 0; j < moments.terms; ++j) {
    moments.cross.set(j, j, moments.cross(j, j) * Wide{1 + share});
  }
  return std::make_shared<Moments>(std::move(moments));
}

void solve(const std::shared_ptr<const Moments>& moments, const Objective& objective,
           Model& model) {
  const Solution best(moments, {.intercept = objective.centred(),
                                .ridge = objective.settings.total_ridge(model.seen.rows),
                                .threads = objective.rows.threads});
  model.coef.assign(best.predictor.slopes[0], best.predictor.slopes[0] + model.terms());
  objective.take_out_constant(model.coef);
  note_least(best.ssr[0] + model.seen.weight * objective.penalty(model.coef), model);
}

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

void note_least(double loss, Model& model) {
  model.evidence = filled(model.terms(), kInfinity);
  const Census census(model);
  if (!census.is_met()) return;
  model.least = model.bound = loss;
  const double variance = loss / (census.rows - census.total.columns);
  model.noise = {variance, variance};
}

Learnt update_automatic(const Model& before, const Moments* old_moments,
                        const std::function<std::shared_ptr<Window>()>& open_window,
                        RowPasses& rows, const Settings& settings) {
  Learnt out{{.seen = rows.scales(),
              .passes = before.passes,
              .coef = before.coef,
              .least = before.least,
              .noise = before.noise,
              .rest = before.rest,
              .pool = before.pool}};
  Model& model = out.model;
  if (model.seen.rows == 0) return nothing_learnt(before.seen.dropped + model.seen.dropped);
  const Tally chunk{.rows = model.seen.rows, .weight = model.seen.weight};
  double rows_at_hand = static_cast<double>(chunk.rows);
  double entries_at_hand = std::reduce(model.seen.entries.begin(), model.seen.entries.end() - 1);
  model.seen.follow(before.seen, rows.column_threads);
  const Census census(model);
  auto& [moments, window, capacity] = out.memory;
  if (open_window) {
    capacity = census.window_capacity();
    out.held = hold(rows.storage(), capacity);
  } else {
    moments = all_moments(before, old_moments, rows, model, settings);
  }
  if (out.held.count() > 0) {
    window = open_window();
    rows_at_hand += static_cast<double>(window->rows.count());
    entries_at_hand += static_cast<double>(window->rows.values.size());
  }

  const bool is_determined = census.is_met() && (moments || !census.is_lopsided());
  const bool has_bound = is_determined && before.bound < kInfinity;
  const bool can_solve = is_determined && (moments || (window && has_bound) ||
                                           census.is_met_by(rows_at_hand, entries_at_hand));
  const bool is_cheap = moments && rows.terms <= 32 + chunk.rows / 4;
  const bool is_full = window && window->rows.size() + out.held.size() > capacity;
  bool solves = is_cheap || (can_solve && (!has_bound || is_full));

  Objective objective(rows, model.seen, settings);
  objective.set_level(before.rest.level);
  objective.take_out_constant(model.coef);
  double chunk_loss = 0;
  if (!solves) {
    filter(objective, before, census.total.entries / census.rows, model);
    chunk_loss = objective.sums(model.coef).loss;
    if (has_bound) model.bound = raised_bound(objective, before, model, chunk_loss);
    solves = can_solve && !is_near_least(model);
  }
  out.needs_refit = solves && !moments;
  if (out.needs_refit) return out;
  if (solves) {
    solve(is_determined ? moments : with_ridge(*moments, rows.terms / census.rows), objective,
          model);
    chunk_loss = objective.sums(model.coef).loss;
  }
  out.losses = {conclude(objective, chunk_loss, chunk.weight, model)};
  return out;
}

Learnt refit(const Model& before, RowPasses& rows, std::int64_t new_rows, const Window& window,
             Vector centre, const Settings& settings) {
  std::optional<SparseData> head;
  std::unique_ptr<RowPasses> of_head;
  Data rest = rows.storage().data;
  if (new_rows < rows.count) {
    const SparseData& all = *rows.storage().sparse;
    rest.rows = new_rows;
    head.emplace(SparseData{rest, all.columns, all.starts, all.indices, all.values, all.entries});
    of_head = sparse_passes(*head, rows.threads);
  }
  RowPasses& chunk = of_head ? *of_head : rows;
  Learnt out{{.seen = chunk.scales(), .coef = before.coef, .rest = before.rest}};
  Model& model = out.model;
  const double chunk_weight = model.seen.weight;
  const Scales held = of_head ? rows.scales() : model.seen;
  model.seen.follow(before.seen, rows.column_threads);
  Objective objective(rows, model.seen, settings);
  objective.set_level(before.rest.level);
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
  note_least(minimise(objective, stiffness, std::move(here), model.coef), model);

  Objective of_chunk(chunk, model.seen, settings);
  of_chunk.set_level(before.rest.level);
  out.losses = {conclude(of_chunk, of_chunk.sums(model.coef).loss, chunk_weight, model)};
  return out;
}

}  // namespace gramian::sgd
