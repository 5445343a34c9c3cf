#include "gramian/sgd/textbook.hpp"

#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

// The coefficients are scale * stored, so that the ridge's decay touches one number.
void pass(const Problem& problem, Model& model) {
  const Settings& settings = problem.settings;
  const Rows& rows = problem.rows;
  const std::int64_t batch = std::clamp<std::int64_t>(settings.batch, 1, rows.count);
  const Order order(rows.count, batch, settings.shuffle,
                    random_bits(settings.seed, model.passes++));
  const double mean_weight = problem.seen.weight / static_cast<double>(problem.seen.rows);
  const double decay = 1 - settings.learning_rate * problem.ridge * mean_weight;
  const auto cursor = rows.cursor();
  Vector& stored = model.iterate;
  Vector pulls(batch);
  double scale = 1, intercept = model.predictor.centre[rows.terms].hi;
  const auto rescale = [&] {
    for (double& value : stored) value *= scale;
    scale = 1;
  };
  for (std::int64_t at = 0; at < order.size(); ++at) {
    const Block block = order[at];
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
    if (std::abs(scale) < 1e-30) rescale();
    const double rate = settings.learning_rate / counted, stored_rate = rate / scale;
    for (std::int64_t i = block.begin; i < block.end; ++i) {
      if (batch > 1) row = cursor->at(i, until);
      if (row.weight == 0) continue;
      add_multiple(row, -stored_rate * pulls[i - block.begin], stored.data());
      if (settings.intercept) intercept -= rate * pulls[i - block.begin];
    }
  }
  rescale();
  std::ranges::copy(stored, model.predictor.slopes[0]);
  model.predictor.centre.set(rows.terms, {intercept});
}

double mean_square_of_y(const Summary& rows) {
  return rows.information(rows.terms(), false) / rows.weight;
}

// The loss about the means of `chunk`, and what the intercept's own error adds to it.
std::pair<Slope, double> measure(const Problem& about_chunk, const Model& model, double limit) {
  const Summary& chunk = about_chunk.seen;
  const int terms = chunk.terms();
  const Wide best = intercept_of(chunk.mean, model.iterate.data(), terms);
  const double excess =
      about_chunk.centred() ? square((best - model.predictor.centre[terms]).hi) : 0;
  Slope slope = about_chunk.slope(model.iterate, chunk.weight);
  if (!(slope.loss + excess <= limit)) throw Diverged("the loss grew");
  return {std::move(slope), excess};
}

}  // namespace

void fit_textbook(const Problem& problem, Outcome& out) {
  Stopping stopping(problem);
  while (!out.converged && std::ssize(out.losses) < problem.settings.epochs) {
    pass(problem, out.model);
    // The model starts at zero, where the loss is the mean square of y.
    const auto [slope, excess] = measure(problem, out.model, 10 * mean_square_of_y(problem.seen));
    out.losses.push_back(slope.loss + excess);
    out.converged = stopping.reached(slope, excess);
  }
}

void update_textbook(const Problem& problem, const Summary& chunk, Outcome& out) {
  pass(problem, out.model);
  Settings for_chunk = problem.settings;
  for_chunk.ridge = problem.ridge * chunk.weight;
  for_chunk.row_ridge = 0;
  // A short chunk's loss is noisy, so it gets more room than an epoch's.
  const double limit = 100 * std::max(mean_square_of_y(problem.seen), mean_square_of_y(chunk));
  const auto [slope, excess] = measure({problem.rows, chunk, for_chunk}, out.model, limit);
  out.losses.push_back(slope.loss + excess);
}

}  // namespace gramian::sgd
