// A model laid out for updates by short chunks of wide sparse data, in time that follows their
// entries. Each runs on a Model of the chunk's own columns. The others keep their coefficients,
// reach the steps through a few totals, and have the zeros that they missed added to their summary
// when next they are used. Only the common columns take part in every update.
#pragma once

#include "gramian/sgd/model.hpp"
#include "gramian/sgd/record.hpp"
#include "gramian/sgd/sparse_reader.hpp"

namespace gramian::sgd {

// Whether to learn from these rows through a ledger.
inline bool is_short(const SparseData& data) { return data.entries + 256 < data.columns; }

// An update that has passed all that can fail.
struct Patch {
  Array<int> columns;  // The ledger's column for each of the part's.
  Outcome part;
  int threads = 1;
};

// A ledger's own numbers, with an array for each field of its records.
struct Unpacked {
  Model model{Summary()};
  Vector stamps{}, lengths{};
  double scale = 1;
  Array<int> common{};
};

struct Ledger {
  // Of no rows, and with no records.
  Ledger(int terms, int threads);
  explicit Ledger(Unpacked unpacked);
  Ledger(const Model& model, const Settings& settings);

  int terms() const { return static_cast<int>(coef.size()); }
  bool is_spread() const { return records.size() == coef.size(); }
  const Record& record_at(int j) const;
  // The same model with a record for every column, which any update but the first needs.
  Ledger spread() const;
  // The uncommon columns are taken about zero, so that the level stays right as their means drift.
  Wide centre(int j) const {
    const Record& record = record_at(j);
    return head.centred && record.is_common() ? Wide{record.mean, record.low_mean} : Wide{};
  }
  Wide intercept() const;
  // With every column up to date.
  Model closed() const;
  Summary summary_of(const Array<int>& columns) const;
  Unpacked unpacked() const;

  // An update, or with `afresh` a fit, for which the ledger must have no rows. One that has
  // any must be spread.
  Patch prepare(const SparseData& data, const Settings& settings, bool afresh, int threads) const;
  // Makes room for the first patch's columns alone: a fit is often the last that a model learns.
  void make_room(const Patch& first);
  void apply(Patch patch, const Settings& settings) noexcept;

  Model head;  // Has y and no columns. Its `rest` covers the uncommon ones.
  Array<Record> records;
  Array<int> held;  // The records' columns, unless every column has one.
  Vector coef;
  double scale = 1;  // Each coefficient and iterate is the stored one times this.
  Array<int> common;
};

}  // namespace gramian::sgd
