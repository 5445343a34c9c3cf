// An update that picks its own steps. It filters the chunk, in time that follows the chunk's size,
// and keeps an estimate from above of the loss on all the rows. The least loss never falls as rows
// are added, so the model is near the least while that estimate is near the last least found. When
// it no longer is, the least is found again from the stream's Memory.
#include <numeric>
#include <utility>

#include "gramian/penalties/residual.hpp"
#include "gramian/sgd/census.hpp"
#include "gramian/sgd/filter.hpp"
#include "gramian/sgd/objective.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::sgd {
namespace {

// The loss on all the rows, from their moments.
double loss_of(const Moments& moments, const Objective& objective, const Vector& coef) {
  std::vector<int> terms(coef.size());
  std::iota(terms.begin(), terms.end(), 0);
  const Vector low = zeros(coef.size());
  Residual residual(moments, 0, objective.centred());
  residual.set(terms, {coef.data(), low.data()});
  const double of_mean = objective.centred() ? 0 : square(residual.mean().hi);
  return residual.centred_squares().hi + moments.weight.hi * (of_mean + objective.penalty(coef));
}

// What the move from `before` would cost its rows at their least loss, were the columns
// uncorrelated.
double cost_of_move(const Objective& objective, const Model& before, const Vector& coef) {
  const double ridge = objective.ridge * objective.seen.weight;
  double cost = 0;
  for (int j = 0; j < before.terms(); ++j) {
    if (objective.metric()[j] == 0) continue;
    const double move = coef[j] - before.coef[j];
    cost += move * (before.seen.information(j, objective.centred()) + ridge) * move;
  }
  return cost;
}

// While a window can correct the model, steps are made as short as the worst direction needs.
double caution(const Memory& memory, const Model& model) {
  return memory.window ? model.coupling : 1;
}

// Raises the model's bound for a filtered chunk. Returns whether it is still near the least.
bool stays_near(const Objective& objective, const Memory& memory, const Model& before,
                double chunk_loss, Model& model) {
  const auto& [moments, window, _] = memory;
  const double growth = model.seen.weight / before.seen.weight;
  // With no rows to find it from, the least is taken to grow with them. Only a shock outruns it.
  if (!moments && !window) model.least += std::min((growth - 1) * before.least, chunk_loss);
  const double allowed = 1.25 * model.least + 1e-20 * model.seen.squares[model.terms()];
  if (moments) {
    model.bound = loss_of(*moments, objective, model.coef);
  } else {
    // Moves in one direction cost more together than apart.
    const double of_move = 4 * caution(memory, model) * cost_of_move(objective, before, model.coef);
    model.bound = before.bound + of_move + growth * chunk_loss;
  }
  return model.bound <= allowed;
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

Learnt update_automatic(const Model& before, const Moments* old_moments,
                        const std::function<std::shared_ptr<Window>()>& open_window,
                        RowPasses& rows, const Settings& settings) {
  Learnt out{{.seen = rows.scales(),
              .passes = before.passes,
              .coef = before.coef,
              .is_given = before.is_given,
              .least = before.least,
              .coupling = before.coupling,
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
    if (rows_at_hand + entries_at_hand <= static_cast<double>(capacity)) {
      out.held = hold(rows.storage(), static_cast<std::int64_t>(entries_at_hand));
    }
  } else {
    moments = all_moments(before, old_moments, rows, model, settings);
  }
  if (out.held.count() > 0) {
    window = open_window();
    rows_at_hand += static_cast<double>(window->rows.count());
    entries_at_hand += static_cast<double>(window->rows.values.size());
  }

  out.is_determined = census.is_met() && (moments || !census.is_lopsided());
  const bool has_bound = out.is_determined && before.bound < kInfinity;
  const bool can_start =
      out.is_determined && (moments || census.is_met_by(rows_at_hand, entries_at_hand));
  const bool is_cheap =
      moments && rows.terms <= 32 + chunk.rows / 4 && (out.is_determined || !before.is_given);
  const bool is_full = window && window->rows.size() + out.held.size() > capacity;
  bool solves = is_cheap || (has_bound ? is_full : can_start);

  Objective objective(rows, model.seen, settings);
  objective.set_level(before.rest.level);
  objective.take_out_constant(model.coef);
  double chunk_loss = 0;
  if (!solves) {
    filter(objective, before, census.row_entries(), caution(out.memory, model), model);
    chunk_loss = objective.sums(model.coef).loss;
    solves = has_bound && !stays_near(objective, out.memory, before, chunk_loss, model);
  }
  out.needs_refit = solves && !moments;
  if (out.needs_refit) return out;
  if (solves) {
    solve(out.is_determined ? moments : with_ridge(*moments, rows.terms / census.rows), objective,
          model);
    chunk_loss = objective.sums(model.coef).loss;
  }
  out.losses = {objective.conclude(chunk_loss, chunk.weight, model)};
  return out;
}

}  // namespace gramian::sgd
