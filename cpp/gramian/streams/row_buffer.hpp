// Rows that wait until there are enough of them to be worth a call of the kernels.
#pragma once

#include "gramian/streams/summary.hpp"

namespace gramian {

// It takes only rows whose summing cannot fail. The caller sums any other at once, which either
// works or finds the fault.
class RowBuffer {
 public:
  // A row on its way in. Each array has an entry for each variable.
  struct Row {
    const double* values;
    const double* lows;      // Null if the values are exact without them.
    const double* rounding;  // As in Moments.
    double weight;
  };

  RowBuffer() = default;
  RowBuffer(int terms, int targets, bool drop_missing);

  std::int64_t rows() const { return rows_; }
  bool full() const { return rows_ >= capacity_; }
  // The rows that are complete and have a positive weight.
  std::int64_t usable() const { return usable_; }

  // Both return false, with nothing changed, for what they do not take. Neither minds `full`.
  bool append(const Row& row);
  bool append(const Data& chunk);
  void remove_first(std::int64_t count);

  Summary summarise(double halflife, int threads) const;

 private:
  int variables() const { return terms_ + targets_; }
  std::ptrdiff_t stride() const { return variables() + 1; }
  double* make_room(std::int64_t count, bool with_lows);
  bool admit(std::int64_t count);
  bool is_usable(const double* row) const;

  int terms_ = 0, targets_ = 0;
  bool drop_missing_ = false;
  std::int64_t capacity_ = 0, rows_ = 0, usable_ = 0;
  // Row after row of [terms | targets | weight], then spare room.
  std::vector<double> values_;
  std::vector<double> lows_;  // Laid out alike, but empty until some value needs a low word.
  std::vector<double> rounding_;
};

}  // namespace gramian
