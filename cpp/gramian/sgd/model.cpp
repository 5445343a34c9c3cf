#include "gramian/sgd/model.hpp"

#include <string>

#include "gramian/sgd/automatic.hpp"
#include "gramian/sgd/stream.hpp"
#include "gramian/sgd/textbook.hpp"

namespace gramian::sgd {
namespace {

Summary summarise(Rows& rows) {
  if (rows.count == 0) return Summary(rows.terms);
  Summary summary = rows.summarise(nullptr);
  if (summary.cancelled) return rows.summarise(&summary.mean);
  return summary;
}

}  // namespace

Model zero_model(int terms) {
  return {.seen = Summary(terms),
          .iterate = zeros(terms),
          .coef = zeros(terms),
          .past = {0, zeros(terms)}};
}

Model moved_to(Model model, double intercept, Vector coef) {
  if (std::ssize(coef) != model.terms()) {
    throw std::invalid_argument("there are " + std::to_string(coef.size()) + " coefficients for " +
                                std::to_string(model.terms()) + " columns");
  }
  model.iterate = coef;
  model.coef = std::move(coef);
  model.level = {intercept};
  model.centred = false;
  return model;
}

Wide intercept_of(Wide level, WideIn centre, const double* coef, int terms) {
  for (int j = 0; j < terms; ++j) level -= centre[j] * Wide{coef[j]};
  return level;
}

Wide Model::intercept() const {
  return centred ? intercept_of(level, seen.mean.begin(), coef.data(), terms()) : level;
}

Outcome fit(Rows& rows, const Settings& settings) {
  Outcome out{{summarise(rows)}};
  if (out.model.seen.rows == 0) return {zero_model(rows.terms)};
  const Problem problem(rows, out.model.seen, settings);
  (settings.learning_rate > 0 ? fit_textbook : fit_automatic)(problem, out);
  return out;
}

Outcome update(const Model& before, Rows& rows, const Settings& settings) {
  Summary chunk = summarise(rows);
  if (chunk.rows == 0) {
    Outcome out{before};
    out.model.seen.dropped += chunk.dropped;
    return out;
  }
  if (settings.learning_rate > 0) return update_textbook(before, rows, chunk, settings);
  const double weight = chunk.weight;
  Outcome out{{.seen = std::move(chunk),
               .passes = before.passes,
               .rest = before.rest,
               .pool = before.pool}};
  out.model.seen.follow(before.seen, rows.column_threads);
  out.model.pool.add(rows, out.model.seen);
  Problem problem(rows, out.model.seen, settings, before.rest.length, out.model.pool.floor());
  update_automatic(problem, before, weight, out);
  return out;
}

}  // namespace gramian::sgd
