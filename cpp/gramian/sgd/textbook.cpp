#include "gramian/sgd/textbook.hpp"

#include <deque>
#include <utility>

#include "gramian/sgd/feed.hpp"
#include "gramian/sgd/stopping.hpp"

namespace gramian::sgd {
namespace {

// The coefficients are scale * stored, so that the ridge's decay touches one number. Returns the
// whole pass's decay. `batch` may be a constant, and row_at(position) is a Row.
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
    Row row{};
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
      Dense ? kernels.add_multiple(row.values, -rate * pull, coef, 0, row.size)
            : add_multiple(row, -rate * pull, coef);
      intercept -= intercept_rate * pull;
    }
  }
  if (scale != 1) rescale();
  level = intercept;
  return whole_decay;
}

// Threads gather the next packets while one takes its steps.
void take_dense_rows(const Rows& rows, const Order& order, Rule rule, double& intercept,
                     Vector& coef) {
  std::deque<Feed> feeds;
  const int size = feeds.emplace_back(rows.source(), order).capacity();
  const std::int64_t packets = ceil_div(rows.count, size);
  // Narrow packets are gathered in less time than it takes to hand one over.
  const double cost = rows.terms < 16 ? 0 : rows.row_cost * static_cast<double>(rows.count);
  const int threads = std::min(plan_threads(rows.threads, packets, cost), 4);
  const int window = 2 * threads - 1;
  while (std::ssize(feeds) < window) feeds.emplace_back(rows.source(), order);
  parallel_for(
      packets, threads, [&](int, std::int64_t k) { feeds[k % window].load(k * size); }, window,
      [&](std::int64_t k) {
        intercept =
            feed_kernels().take_rows(feeds[k % window].packet(), rule, intercept, coef.data());
      });
}

// Returns the decay of any columns that the rows leave out.
double pass(const Rows& rows, const Settings& settings, Model& model) {
  const std::int64_t batch = std::clamp<std::int64_t>(settings.batch, 1, rows.count);
  const Order order(rows.count, batch, settings.shuffle,
                    random_bits(settings.seed, model.passes++));
  const double rate = settings.learning_rate;
  const double row_ridge =
      settings.total_ridge(model.seen.rows) / static_cast<double>(model.seen.rows);
  const Rule rule{rate, settings.intercept ? rate : 0, 1 - rate * row_ridge};
  const SparseData* const sparse = rows.source().sparse;
  Vector& coef = model.iterate;
  if (!sparse) coef.resize(rows.terms + kMaxLanes, 0);
  double intercept = model.level.hi, decay = 1;
  if (batch == 1 && !sparse) {
    take_dense_rows(rows, order, rule, intercept, coef);
  } else if (batch == 1 && !settings.shuffle) {
    SparseReader reader(*sparse, nullptr,
                        {.duplicates = false, .missing = sparse->rest.drop_missing});
    const auto in_place = [&](std::int64_t row) { return reader.at(row, rows.count); };
    decay = take_batches<false>(in_place, rows.count, std::integral_constant<int, 1>{}, rule,
                                intercept, coef);
  } else {
    Feed feed(rows.source(), order);
    const auto fed = [&](std::int64_t position) { return feed.at(position); };
    decay = sparse ? take_batches<false>(fed, order.size(), batch, rule, intercept, coef)
                   : take_batches<true>(fed, order.size(), batch, rule, intercept, coef);
  }
  coef.resize(rows.terms);
  model.coef = coef;
  model.level = {intercept};
  return decay;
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
