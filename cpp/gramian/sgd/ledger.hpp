// A model as it is kept between calls, laid out so that an update by a short chunk of wide sparse
// data takes time that follows its entries. Each update runs on a Model of the chunk's own columns.
// The others keep their coefficients, reach the steps through a few totals, and have the zeros that
// they missed added to their scales when next they are used. Only the common columns take part in
// every update.
#pragma once

#include "gramian/sgd/model.hpp"
#include "gramian/sparse/predict.hpp"

namespace gramian::sgd {

// All that a ledger keeps of a column but its coefficient, in one cache line.
struct alignas(64) ColumnRecord {
  // Rows in which a column is zero say little of it if its mean is small beside its spread.
  bool is_common() const { return 16 * stamp * (mean * mean) > squares; }
  // Adds an uncommon column's part in a Rest.
  void add_to(Totals<5>& totals, double coef) const {
    totals.of[0] += stamp * mean * coef;
    totals.of[1] += coef * coef;
    totals.of[2] += peak > 0;
    totals.of[3] += entries;
    totals.of[4] += std::min(entries, kAmpleEntries);
  }

  double mean, low_mean, squares, peak, evidence;
  double stamp;  // The weight of the rows that the scales cover.
  double entries;
};

struct CommonColumn {
  int column;
  double rounding;  // Only a column far from zero can be constant to within this.
};

// A fit or an update that has passed all that can fail.
struct Patch {
  Array<int> columns;  // The ledger's column for each of the part's, in order.
  Learnt part;
};

struct Ledger {
  // Of no rows.
  explicit Ledger(int terms);

  int terms() const { return static_cast<int>(coef.size()); }
  const ColumnRecord& record_at(int j) const { return records[places[j]]; }

  // Learning has three steps, so that a failure changes nothing. With `afresh` it is a fit, for
  // which the ledger must have no rows, and else an update. The data has one target.
  Patch prepare(Storage rows, const Settings& settings, bool afresh, int threads) const;
  void make_room(const Patch& patch);
  void apply(const Patch& patch) noexcept;

  // A ledger that predicts with these parameters, and goes on from them.
  Ledger moved_to(double intercept, Vector slopes) const;

  // The uncommon columns are taken about zero, so that the level stays right as their means drift.
  Wide centre(int j) const;
  Wide intercept() const;
  // The intercept, then the coefficients.
  void write_parameters(double* out) const;
  Predictor predictor() const;
  void evaluate(const SparseData& data, double* out, int threads) const;
  std::vector<int> constant_columns(bool with_zeros) const;

  Model head;  // Has y and no columns. Its `rest` covers the uncommon ones.
  Memory memory;
  Vector coef;
  double scale = 1;  // Each coefficient is the stored one times this.
  // The first record is blank, and stands for all the columns that no chunk has held.
  Array<ColumnRecord> records;
  Array<int> places;           // Of each column's record.
  Array<CommonColumn> common;  // In order.
};

}  // namespace gramian::sgd
