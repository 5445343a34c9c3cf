// A model in whichever layout suited its last update.
#pragma once

#include <variant>

#include "gramian/predict/predictor.hpp"
#include "gramian/sgd/sparse_predict.hpp"
#include "gramian/sgd/trickle.hpp"

namespace gramian::sgd {

class Learner {
 public:
  using Layout = std::variant<Model, Ledger>;

  // `streams` if more updates by sparse chunks are likely.
  explicit Learner(Layout layout, bool streams = false)
      : spares_(streams ? keep_spares() : nullptr), layout_(std::move(layout)) {}

  const Model* model() const { return std::get_if<Model>(&layout_); }
  const Ledger* ledger() const { return std::get_if<Ledger>(&layout_); }
  Ledger* ledger() { return std::get_if<Ledger>(&layout_); }
  // For what is not kept by column.
  const Model& head() const { return model() ? *model() : ledger()->head; }
  int terms() const { return model() ? model()->terms() : ledger()->terms(); }
  Wide centre(int j) const { return model() ? model()->centre(j) : ledger()->centre(j); }

  // Two threads may not be the first to call these at once.
  Plane plane() const;
  // The intercept, then the coefficients.
  void write_parameters(double* out) const;

  Predictor predictor() const;
  // `with_zeros` is ignored for a ledger, most of whose columns are empty.
  std::vector<int> constant_columns(bool with_zeros) const;

 private:
  void write_coef(double* out) const;

  std::shared_ptr<void> spares_;
  Layout layout_;
  mutable std::optional<Wide> intercept_;  // It takes a pass over the columns.
};

}  // namespace gramian::sgd
