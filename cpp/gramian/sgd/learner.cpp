#include "gramian/sgd/learner.hpp"

namespace gramian::sgd {

Plane Learner::plane() const {
  if (ledger()) return {ledger()->intercept(), ledger()->coef.data(), ledger()->scale};
  if (!intercept_) intercept_ = model()->intercept();
  return {*intercept_, model()->coef.data()};
}

void Learner::write_coef(double* out) const {
  const double scale = ledger() ? ledger()->scale : 1;
  for (double value : ledger() ? ledger()->coef : model()->coef) *out++ = scale * value;
}

void Learner::write_parameters(double* out) const {
  out[0] = plane().intercept.hi;
  write_coef(out + 1);
}

Predictor Learner::predictor() const {
  const int count = terms();
  Predictor out{WideArray(count + 1), Matrix(1, count)};
  for (int j = 0; j < count; ++j) out.centre.set(j, centre(j));
  out.centre.set(count, head().level);
  write_coef(out.slopes[0]);
  return out;
}

std::vector<int> Learner::constant_columns(bool with_zeros) const {
  std::vector<int> found;
  if (ledger()) {
    for (int j : ledger()->common) {
      const Record& record = ledger()->record_at(j);
      if (is_constant(record.squares / record.stamp, record.mean, record.rounding))
        found.push_back(j);
    }
    return found;
  }
  const Summary& seen = model()->seen;
  for (int j = 0; j < seen.terms(); ++j) {
    if (seen.is_constant(j) && (with_zeros || seen.mean.hi[j] != 0)) found.push_back(j);
  }
  return found;
}

}  // namespace gramian::sgd
