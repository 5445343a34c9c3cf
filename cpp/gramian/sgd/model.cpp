#include "gramian/sgd/model.hpp"

#include <string>

#include "gramian/sgd/automatic.hpp"
#include "gramian/sgd/stream.hpp"
#include "gramian/sgd/textbook.hpp"

namespace gramian::sgd {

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

Outcome unchanged(const Model& before, const Summary& chunk) {
  Outcome out{before};
  out.model.seen.dropped += chunk.dropped;
  return out;
}

Outcome fit(Rows& rows, const Settings& settings) {
  if (settings.learning_rate > 0) return fit_textbook(rows, settings);
  Outcome out{{rows.summary()}};
  if (out.model.seen.rows == 0) return {zero_model(rows.terms)};
  fit_automatic({rows, out.model.seen, settings}, out);
  return out;
}

Outcome update(const Model& before, Rows& rows, const Settings& settings) {
  if (settings.learning_rate > 0) return update_textbook(before, rows, settings);
  Summary chunk = rows.summary();
  if (chunk.rows == 0) return unchanged(before, chunk);
  const double weight = chunk.weight;
  Outcome out{{.seen = std::move(chunk),
               .passes = before.passes,
               .rest = before.rest,
               .pool = before.pool}};
  out.model.seen.follow(before.seen, rows.column_threads);
  out.model.pool.add(out.model.seen, rows.source().sparse);
  Problem problem(rows, out.model.seen, settings, before.rest.length, out.model.pool.floor());
  update_automatic(problem, before, weight, out);
  return out;
}

}  // namespace gramian::sgd
