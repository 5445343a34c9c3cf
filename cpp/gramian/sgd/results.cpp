// What a ledger tells of its model.
#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

Wide Ledger::centre(int j) const {
  const ColumnRecord& record = record_at(j);
  return head.centred && record.is_common() ? Wide{record.mean, record.low_mean} : Wide{};
}

Wide Ledger::intercept() const {
  Wide value = head.level;
  for (const auto& [j, _] : common) value -= centre(j) * Wide{scale * coef[j]};
  return value;
}

void Ledger::write_parameters(double* out) const {
  out[0] = intercept().hi;
  for (int j = 0; j < terms(); ++j) out[1 + j] = scale * coef[j];
}

Predictor Ledger::predictor() const {
  Predictor out{WideArray(terms() + 1), Matrix(1, terms())};
  for (const auto& [j, _] : common) out.centre.set(j, centre(j));
  out.centre.set(terms(), head.level);
  for (int j = 0; j < terms(); ++j) out.slopes[0][j] = scale * coef[j];
  return out;
}

void Ledger::evaluate(const SparseData& data, double* out, int threads) const {
  check_columns(terms(), data.columns);
  const auto centre_of = [&](int j) { return centre(j); };
  gramian::evaluate({{intercept(), coef.data(), scale}}, centre_of, data, out, threads);
}

std::vector<int> Ledger::constant_columns(bool with_zeros) const {
  std::vector<int> found;
  for (const auto& [j, rounding] : common) {
    const ColumnRecord& record = record_at(j);
    if (is_constant(record.squares / record.stamp, record.mean, rounding)) found.push_back(j);
  }
  for (int j = 0; with_zeros && j < terms(); ++j) {
    if (record_at(j).squares == 0 && !record_at(j).is_common()) found.push_back(j);
  }
  std::ranges::sort(found);
  return found;
}

}  // namespace gramian::sgd
