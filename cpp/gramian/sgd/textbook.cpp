#include "gramian/sgd/textbook.hpp"

#include <utility>

#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

// The coefficients are scale * stored, so that the ridge's decay touches one number. Returns the
// whole pass's decay.
double pass(const Rows& rows, const Settings& settings, Model& model) {
  const std::int64_t batch = std::clamp<std::int64_t>(settings.batch, 1, rows.count);
  const Order order(rows.count, batch, settings.shuffle,
                    random_bits(settings.seed, model.passes++));
  const double row_ridge =
      settings.total_ridge(model.seen.rows) / static_cast<double>(model.seen.rows);
  const double decay = 1 - settings.learning_rate * row_ridge;
  const auto cursor = rows.cursor();
  Vector& stored = model.iterate;
  Vector pulls(batch);
  double scale = 1, whole_decay = 1, intercept = model.level.hi;
  const auto rescale = [&] {
    for (double& value : stored) value *= scale;
    whole_decay *= std::exchange(scale, 1);
  };
  Block next = order[0];
  for (std::int64_t at = 0; at < order.size(); ++at) {
    const Block block = next;
    if (at + 1 < order.size()) next = order[at + 1];
    if (settings.shuffle) cursor->expect(next.begin);
    const std::int64_t until = settings.shuffle ? block.end : rows.count;
    double counted = 0;
    Row row{};
    for (std::int64_t i = block.begin; i < block.end; ++i) {
      row = cursor->at(i, until);
      if (row.weight == 0) continue;
      pulls[i - block.begin] = row.weight * (scale * dot(row, stored.data()) + intercept - row.y);
      ++counted;
    }
    if (counted == 0) continue;
    scale *= decay;
    if (std::abs(scale) < kLeastScale) rescale();
    const double rate = settings.learning_rate / counted, stored_rate = rate / scale;
    for (std::int64_t i = block.begin; i < block.end; ++i) {
      if (batch > 1) row = cursor->at(i, until);
      if (row.weight == 0) continue;
      add_multiple(row, -stored_rate * pulls[i - block.begin], stored.data());
      if (settings.intercept) intercept -= rate * pulls[i - block.begin];
    }
  }
  rescale();
  model.coef = stored;
  model.level = {intercept};
  return whole_decay;
}

double mean_square_of_y(const Summary& rows) {
  return rows.information(rows.terms(), false) / rows.weight;
}

// The loss about the means of `chunk`, and what the intercept's own error adds to it.
std::pair<Slope, double> measure(const Problem& about_chunk, const Model& model, double limit) {
  const Summary& chunk = about_chunk.seen;
  const int terms = chunk.terms();
  const Wide best =
      intercept_of(chunk.mean[terms], chunk.mean.begin(), model.iterate.data(), terms);
  const double excess = about_chunk.centred() ? square((best - model.level).hi) : 0;
  Slope slope = about_chunk.slope(model.iterate, chunk.weight);
  if (about_chunk.ridge > 0) slope.loss += about_chunk.ridge * model.rest.penalty;
  if (!(slope.loss + excess <= limit)) throw Diverged("the loss grew");
  return {std::move(slope), excess};
}

}  // namespace

void fit_textbook(const Problem& problem, Outcome& out) {
  out.model.iterate = zeros(problem.rows.terms);
  out.model.past.gradient = zeros(problem.rows.terms);
  Stopping stopping(problem);
  while (!out.converged && std::ssize(out.losses) < problem.settings.epochs) {
    pass(problem.rows, problem.settings, out.model);
    // The model starts at zero, where the loss is the mean square of y.
    const auto [slope, excess] = measure(problem, out.model, 10 * mean_square_of_y(problem.seen));
    out.losses.push_back(slope.loss + excess);
    out.converged = stopping.reached(slope, excess);
  }
}

Outcome update_textbook(const Model& before, const Rows& rows, const Summary& chunk,
                        const Settings& settings) {
  Outcome out{{.seen = chunk,
               .passes = before.passes,
               .iterate = before.iterate,
               .level = before.level,
               .past = before.past,
               .rest = before.rest}};
  Summary& seen = out.model.seen;
  seen.follow(before.seen, rows.column_threads);
  out.decay = pass(rows, settings, out.model);
  Rest& rest = out.model.rest;
  rest.coef_level *= out.decay;
  rest.iterate_level *= out.decay;
  rest.penalty *= square(out.decay);

  Settings for_chunk = settings;
  for_chunk.ridge = settings.total_ridge(seen.rows) / seen.weight * chunk.weight;
  for_chunk.row_ridge = 0;
  // A short chunk's loss is noisy, so it gets more room than an epoch's.
  const double limit = 100 * std::max(mean_square_of_y(seen), mean_square_of_y(chunk));
  const auto [slope, excess] = measure({rows, chunk, for_chunk}, out.model, limit);
  out.losses.push_back(slope.loss + excess);
  return out;
}

}  // namespace gramian::sgd
