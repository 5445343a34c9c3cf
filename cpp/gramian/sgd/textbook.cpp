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

// Returns the decay of any columns that the rows leave out. The ridge is spread over `seen` rows.
double pass(const Rows& rows, std::int64_t seen, const Settings& settings, Model& model) {
  const std::int64_t batch = std::clamp<std::int64_t>(settings.batch, 1, rows.count);
  const Order order(rows.count, batch, settings.shuffle,
                    random_bits(settings.seed, model.passes++));
  const double rate = settings.learning_rate;
  const double row_ridge = settings.ridge / static_cast<double>(seen) + settings.row_ridge;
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

struct OneThread {
  ~OneThread() { limit_threads(before); }

  const int before = limit_threads(1);
};

// A pass over new rows, after `earlier` ones. Returns their summary. The steps need nothing from it
// but a count, so sparse rows, whose readers trust no index, are summarised meanwhile.
Summary first_pass(Rows& rows, std::int64_t earlier, const Settings& settings, Outcome& out) {
  const Data& data = rows.source().data;
  const bool counted = settings.ridge == 0 || (!data.weights && !data.drop_missing);
  Summary chunk;
  if (!rows.source().sparse || !counted || rows.count == 0) {
    chunk = rows.summary();
    if (chunk.rows > 0) out.decay = pass(rows, earlier + chunk.rows, settings, out.model);
    return chunk;
  }
  const double cost = 2 * rows.row_cost * static_cast<double>(rows.count);
  parallel_for(2, plan_threads(rows.threads, 2, cost), [&](int, std::int64_t task) {
    const OneThread alone;
    if (task == 0) chunk = rows.summary();
    if (task == 1) out.decay = pass(rows, earlier + rows.count, settings, out.model);
  });
  return chunk;
}

double mean_square_of_y(const Summary& rows) {
  return rows.information(rows.terms(), false) / rows.weight;
}

// What the intercept's own error adds to the loss about the means of the problem's rows.
double excess_of(const Problem& problem, const Model& model) {
  if (!problem.centred()) return 0;
  const Summary& rows = problem.seen;
  const Wide best =
      intercept_of(rows.mean[rows.terms()], rows.mean.begin(), model.iterate.data(), rows.terms());
  return square((best - model.level).hi);
}

double checked(double loss, double limit) {
  if (!(loss <= limit)) throw Diverged("the loss grew");
  return loss;
}

}  // namespace

Outcome fit_textbook(Rows& rows, const Settings& settings) {
  Outcome out{{.seen = Summary(), .iterate = zeros(rows.terms), .past = {0, zeros(rows.terms)}}};
  Model& model = out.model;
  model.seen = first_pass(rows, 0, settings, out);
  if (model.seen.rows == 0) return {zero_model(rows.terms)};
  const Problem problem(rows, model.seen, settings);
  Stopping stopping(problem);
  // The model starts at zero, where the loss is the mean square of y.
  const double limit = 10 * mean_square_of_y(model.seen);
  for (;;) {
    const double excess = excess_of(problem, model), weight = model.seen.weight;
    // Only the test of convergence needs the gradient, and the intercept alone usually fails it.
    const bool near = excess <= settings.tolerance * limit;
    const Slope slope = near ? problem.slope(model.iterate, weight)
                             : Slope{problem.loss(model.iterate, weight), {}};
    out.losses.push_back(checked(slope.loss + excess, limit));
    out.converged = near && stopping.reached(slope, excess);
    if (out.converged || std::ssize(out.losses) == settings.epochs) return out;
    pass(rows, model.seen.rows, settings, model);
  }
}

Outcome update_textbook(const Model& before, Rows& rows, const Settings& settings) {
  Outcome out{{.seen = Summary(),
               .passes = before.passes,
               .iterate = before.iterate,
               .level = before.level,
               .past = before.past,
               .rest = before.rest}};
  const Summary chunk = first_pass(rows, before.seen.rows, settings, out);
  if (chunk.rows == 0) return unchanged(before, chunk);
  Summary& seen = out.model.seen = chunk;
  seen.follow(before.seen, rows.column_threads);
  Rest& rest = out.model.rest;
  rest.coef_level *= out.decay;
  rest.iterate_level *= out.decay;
  rest.penalty *= square(out.decay);

  Settings for_chunk = settings;
  for_chunk.ridge = settings.total_ridge(seen.rows) / seen.weight * chunk.weight;
  for_chunk.row_ridge = 0;
  const Problem problem(rows, chunk, for_chunk);
  double loss = problem.loss(out.model.iterate, chunk.weight) + excess_of(problem, out.model);
  if (problem.ridge > 0) loss += problem.ridge * rest.penalty;
  // A short chunk's loss is noisy, so it gets more room than an epoch's.
  out.losses.push_back(
      checked(loss, 100 * std::max(mean_square_of_y(seen), mean_square_of_y(chunk))));
  return out;
}

}  // namespace gramian::sgd
