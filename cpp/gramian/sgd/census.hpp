// Whether a stream's rows determine its columns, and how many it must hold so that they do.
#pragma once

#include "gramian/sgd/model.hpp"

namespace gramian::sgd {

// The columns that vary, and their entries.
struct Census {
  static constexpr double kEntriesEach = 22, kRowsEach = 1.25;

  explicit Census(const Model& model)
      : seen(model.seen), total(model.rest), rows(static_cast<double>(seen.rows)) {
    double columns = 0, entries = 0, capped = 0;
    for (int j = 0; j < seen.terms(); ++j) {
      if (seen.peak[j] == 0) continue;
      ++columns;
      entries += seen.entries[j];
      capped += std::min(seen.entries[j], kAmpleEntries);
    }
    total.add({0, 0, columns, entries, capped}, 1);
  }

  // With fewer rows or entries the least loss fits the noise, and steps that stop short predict
  // better.
  bool is_met_by(double their_rows, double entries) const {
    return entries >= kEntriesEach * total.columns && their_rows >= kRowsEach * total.columns;
  }
  bool is_met() const { return total.columns > 0 && is_met_by(rows, total.entries); }
  // In a row, on average. While no column varies, every row is taken to be full.
  double row_entries() const { return total.columns > 0 ? total.entries / rows : seen.terms(); }
  double size() const { return rows + total.entries; }
  bool is_long() const { return size() > kLeastCapacity / 4; }
  // As with words: the entries are mostly in a few columns. A refit would be slow, and fit noise.
  bool is_lopsided() const { return is_long() && !is_met_by(rows, total.capped); }

  // Whether single rows dominate many columns at once.
  bool is_heavy() const {
    double peak_share = 0;  // A column's share of squares in its largest row, on average.
    for (int j = 0; j < seen.terms(); ++j) {
      if (seen.peak[j] == 0) continue;
      peak_share += std::min(square(seen.peak[j]) / seen.squares[j], 1.0) / seen.terms();
    }
    return square(peak_share) * total.entries > 2 * rows;
  }

  // Twice what determines the columns, or 0 if no window could do so. None is needed once each
  // column has many rows, unless they are heavy.
  std::int64_t window_capacity() const {
    if (size() > kLeastCapacity && rows > 32 * total.columns && !is_heavy()) return 0;
    const double entries = std::max(is_lopsided() ? total.capped : total.entries, 1.0);
    const double needed =
        size() * total.columns * std::max(kEntriesEach / entries, kRowsEach / rows);
    if (needed > kMostCapacity) return 0;
    return static_cast<std::int64_t>(std::clamp(2 * needed, kLeastCapacity, kMostCapacity));
  }

  const Scales& seen;
  Rest total;
  double rows;
};

// Records that the coefficients were solved for, with this sum of squares and penalty.
inline void note_least(double loss, Model& model) {
  model.evidence = filled(model.terms(), kInfinity);
  const Census census(model);
  if (!census.is_met()) return;
  model.is_given = false;
  model.least = model.bound = loss;
  const double variance = loss / (census.rows - census.total.columns);
  model.noise = {variance, variance};
}

}  // namespace gramian::sgd
