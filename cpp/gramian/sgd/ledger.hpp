// Updates by a short chunk of wide sparse data, in time that follows its entries. They run on a
// model of the chunk's own columns. The others keep their coefficients, reach the steps through a
// few totals, and have the zeros that they missed added to their summary when next they are used.
#pragma once

#include "gramian/sgd/model.hpp"
#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// Whether to update by this chunk through a ledger.
bool is_short(const SparseData& data, const Settings& settings);

// `model` has seen rows, and has no ledger.
void open_ledger(Model& model, const Settings& settings);
// A copy with every column up to date, and no ledger.
Model closed(const Model& model);
// Such a copy, which predicts with these parameters and goes on from them.
Model moved_to(const Model& model, double intercept, const Vector& coef);

// An update of a model with a ledger: all that can fail comes before `apply`.
class Patch {
 public:
  Patch(const Model& model, const SparseData& data, const Settings& settings, int threads);

  const Vector& losses() const { return part_.losses; }
  void apply(Model& model) noexcept;

 private:
  std::vector<int> columns_;  // The variable of the model for each of the part's: y is last.
  Outcome part_{Model(0), {}};
};

}  // namespace gramian::sgd
