// SGD with the user's learning rate.
#include <utility>

#include "gramian/sgd/feed.hpp"
#include "gramian/sgd/stopping.hpp"
#include "gramian/sparse/predict.hpp"

namespace gramian::sgd {
namespace {

// The coefficients are scale * stored, so that the ridge's decay touches one number. Returns the
// whole pass's decay. `batch` may be a constant, and row_at(position) is a SparseRow.
template <bool Dense, class RowAt, class Batch>
double take_batches(RowAt row_at, std::int64_t batches, Batch batch, Rule rule, double& level,
                    Vector& stored) {
  const int terms = static_cast<int>(stored.size());
  const Kernels& kernels = sgd_kernels();
  double* const coef = stored.data();
  Vector pulls(batch);
  double scale = 1, whole_decay = 1, intercept = level;
  const auto rescale = [&] {
    for (double& value : stored) value *= scale;
    whole_decay *= std::exchange(scale, 1);
  };
  for (std::int64_t first = 0; first < batches * batch; first += batch) {
    double counted = 0;
    SparseRow row{};
    for (std::int64_t i = 0; i < batch; ++i) {
      row = row_at(first + i);
      if (row.weight == 0) continue;
      if (!Dense) prefetch_if_wide(row, terms, coef);
      const double fitted =
          Dense ? kernels.dot(row.values, coef, 0, row.size).of[0] : dot(row, coef);
      pulls[i] = row.weight * (scale * fitted + (intercept - row.y));
      ++counted;
    }
    if (counted == 0) continue;
    scale *= rule.decay;
    if (std::abs(scale) < kLeastScale) rescale();
    const double rate = rule.rate / counted / scale, intercept_rate = rule.intercept_rate / counted;
    for (std::int64_t i = 0; i < batch; ++i) {
      if (batch > 1) row = row_at(first + i);
      if (row.weight == 0) continue;
      const double pull = pulls[i];
      if constexpr (Dense) {
        kernels.add_multiple(row.values, -rate * pull, coef, 0, row.size);
      } else {
        add_multiple(row, -rate * pull, coef);
      }
      intercept -= intercept_rate * pull;
    }
  }
  if (scale != 1) rescale();
  level = intercept;
  return whole_decay;
}

// Returns the decay of any columns that the rows leave out. The ridge is spread over `seen` rows.
double pass(const RowPasses& rows, std::int64_t seen, const Settings& settings, Model& model) {
  const std::int64_t batch = std::clamp<std::int64_t>(settings.batch, 1, rows.count);
  const Order order(rows.count, batch, settings.shuffle,
                    random_bits(settings.seed, model.passes++));
  const double rate = settings.learning_rate;
  const double row_ridge = settings.ridge / static_cast<double>(seen) + settings.row_ridge;
  const Rule rule{rate, settings.intercept ? rate : 0, 1 - rate * row_ridge};
  const SparseData* const sparse = rows.storage().sparse;
  Vector& coef = model.coef;
  if (!sparse) coef.resize(rows.terms + kMaxLanes, 0);
  double intercept = model.level.hi, decay = 1;
  if (batch == 1 && !sparse) {
    Feed feed(rows.storage(), order);
    for (std::int64_t position = 0; position < rows.count; position += feed.run().rows) {
      feed.load(position);
      intercept = feed_kernels().take_rows(feed.run(), rule, intercept, coef.data());
    }
  } else if (batch == 1 && !settings.shuffle) {
    SparseReader reader(*sparse, nullptr,
                        {.duplicates = false, .missing = sparse->rest.drop_missing});
    const auto in_place = [&](std::int64_t row) { return reader.at(row, rows.count); };
    decay = take_batches<false>(in_place, rows.count, std::integral_constant<int, 1>{}, rule,
                                intercept, coef);
  } else {
    Feed feed(rows.storage(), order);
    const auto fed = [&](std::int64_t position) { return feed.at(position); };
    decay = sparse ? take_batches<false>(fed, order.size(), batch, rule, intercept, coef)
                   : take_batches<true>(fed, order.size(), batch, rule, intercept, coef);
  }
  coef.resize(rows.terms);
  model.level = {intercept};
  model.evidence = filled(rows.terms, kInfinity);
  return decay;
}

double mean_square_of_y(const Scales& rows) {
  return rows.information(rows.terms(), false) / rows.weight;
}

// What the intercept's own error adds to the loss about the means of the objective's rows.
double excess_of(const Objective& objective, const Model& model) {
  if (!objective.centred()) return 0;
  const Scales& rows = objective.seen;
  const Wide best =
      intercept_of(rows.mean[rows.terms()], rows.mean.begin(), model.coef.data(), rows.terms());
  return square((best - model.level).hi);
}

double checked(double loss, double limit) {
  if (!(loss <= limit)) throw Diverged("the loss grew");
  return loss;
}

}  // namespace

Learnt fit_textbook(RowPasses& rows, const Settings& settings) {
  Learnt out{{.seen = rows.scales(), .coef = zeros(rows.terms)}};
  Model& model = out.model;
  if (model.seen.rows == 0) return nothing_learnt(model.seen.dropped);
  const Descent objective(rows, model.seen, settings);
  Stopping stopping(objective);
  // The model starts at zero, where the loss is the mean square of y.
  const double limit = 10 * mean_square_of_y(model.seen);
  for (;;) {
    pass(rows, model.seen.rows, settings, model);
    const double excess = excess_of(objective, model), weight = model.seen.weight;
    const Slope slope = objective.slope(model.coef, weight);
    out.losses.push_back(checked(slope.loss + excess, limit));
    out.converged = stopping.reached(slope, excess);
    if (out.converged || std::ssize(out.losses) == settings.epochs) return out;
  }
}

Learnt update_textbook(const Model& before, RowPasses& rows, const Settings& settings) {
  const Scales chunk = rows.scales();
  if (chunk.rows == 0) return nothing_learnt(before.seen.dropped + chunk.dropped);
  Learnt out{{.seen = chunk,
              .passes = before.passes,
              .coef = before.coef,
              .level = before.level,
              .rest = before.rest}};
  Scales& seen = out.model.seen;
  seen.follow(before.seen, rows.column_threads);
  out.decay = pass(rows, seen.rows, settings, out.model);
  Rest& rest = out.model.rest;
  rest.level *= out.decay;
  rest.penalty *= square(out.decay);

  Settings for_chunk = settings;
  for_chunk.ridge = settings.total_ridge(seen.rows) / seen.weight * chunk.weight;
  for_chunk.row_ridge = 0;
  const Objective objective(rows, chunk, for_chunk);
  double loss =
      objective.slope(out.model.coef, chunk.weight).loss + excess_of(objective, out.model);
  if (objective.ridge > 0) loss += objective.ridge * rest.penalty;
  // A short chunk's loss is noisy, so it gets more room than an epoch's.
  out.losses.push_back(
      checked(loss, 100 * std::max(mean_square_of_y(seen), mean_square_of_y(chunk))));
  return out;
}

}  // namespace gramian::sgd
