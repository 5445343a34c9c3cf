#include "gramian/sgd/model.hpp"

#include "gramian/sgd/automatic.hpp"
#include "gramian/sgd/stream.hpp"
#include "gramian/sgd/textbook.hpp"

namespace gramian::sgd {
namespace {

Summary empty_summary(int terms) {
  return {{{}, std::vector<Sums>(terms + 1)}, WideArray(terms + 1), Vector(terms + 1)};
}

Summary summarise(const Rows& rows) {
  if (rows.count == 0) return empty_summary(rows.terms);
  Summary summary = rows.summarise(rows.sample());
  if (summary.cancelled) return rows.summarise(std::move(summary.mean));
  return summary;
}

}  // namespace

Model::Model(int terms)
    : seen(empty_summary(terms)),
      iterate(terms),
      predictor{WideArray(terms + 1), Matrix(1, terms)},
      past{0, Vector(terms)} {}

Wide intercept_of(const WideArray& centre, const double* coef, int terms) {
  Wide value = centre[terms];
  for (int j = 0; j < terms; ++j) value -= centre[j] * Wide{coef[j]};
  return value;
}

Vector Model::parameters() const {
  const int terms = seen.terms();
  Vector values{intercept_of(predictor.centre, predictor.slopes[0], terms).hi};
  values.insert(values.end(), predictor.slopes[0], predictor.slopes[0] + terms);
  return values;
}

Outcome fit(const Rows& rows, const Settings& settings) {
  Outcome out{Model(rows.terms), {}};
  out.model.seen = summarise(rows);
  if (out.model.seen.rows == 0) return out;
  const Problem problem(rows, out.model.seen, settings);
  (settings.learning_rate > 0 ? fit_textbook : fit_automatic)(problem, out);
  return out;
}

Outcome update(Model model, const Rows& rows, const Settings& settings) {
  const Summary chunk = summarise(rows), before = model.seen;
  Outcome out{std::move(model), {}};
  out.model.seen.merge(chunk);
  if (chunk.rows == 0) return out;
  Problem problem(rows, out.model.seen, settings, out.model.ledger.total.length);
  if (settings.learning_rate > 0) {
    update_textbook(problem, chunk, out);
  } else {
    update_automatic(problem, before, chunk.weight, out);
  }
  return out;
}

}  // namespace gramian::sgd
