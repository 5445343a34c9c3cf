// Copies rows into the cache in the order of a pass, a few hundred at a time. A shuffle's rows lie
// all over memory, and the waits for them overlap only if many are asked for at once.
#pragma once

#include "gramian/sgd/row_passes.hpp"

namespace gramian::sgd {

// Dense rows, padded with zeros to `width`, a multiple of kMaxLanes.
struct DenseRun {
  const double *values, *y, *weights;
  int rows, width;
  std::ptrdiff_t stride;
};

// The rows have been measured, so they hold no fault. A row's position is the place of its block
// in the order, times the block size, plus its place in the block.
class Feed {
 public:
  static constexpr int kMostRows = Order::kMostAtOnce;

  Feed(Storage storage, const Order& order);

  // Takes the next few hundred rows from this position on, or fewer if they are long.
  void load(std::int64_t position);
  // Valid until the next load. The weight is 0 in the places that a short block leaves empty. A
  // dense row has no indices.
  GRAMIAN_INLINE SparseRow at(std::int64_t position) {
    if (position < first_ || position >= first_ + size_) load(position);
    return row(static_cast<int>(position - first_));
  }
  DenseRun run() const { return {values_.data(), y_, weights_, size_, width_, stride_}; }

 private:
  GRAMIAN_INLINE SparseRow row(int i) const {
    if (!sparse_) return {nullptr, values_.data() + i * stride_, width_, weights_[i], y_[i]};
    return {indices_.data() + starts_[i], values_.data() + starts_[i],
            static_cast<int>(starts_[i + 1] - starts_[i]), weights_[i], y_[i]};
  }

  void choose_rows();
  void gather(std::span<const Column> columns, double* out, std::ptrdiff_t stride) const;
  void gather_entries();

  const Data& data_;
  const SparseData* sparse_;
  const Order& order_;
  const int width_, stride_, capacity_;
  std::vector<std::span<const Column>> groups_;  // Columns that are gathered together.
  std::int64_t first_ = 0;
  int size_ = 0;
  Range empty_{};  // The places of no row.
  std::int64_t numbers_[kMostRows], starts_[kMostRows + 1];
  double y_[kMostRows], weights_[kMostRows];
  Vector values_;
  std::vector<std::int32_t> indices_;
};

// visit(row) for the rows that count, in order. A dense row has an entry for every column.
template <class Visit>
void for_each_row(Storage rows, Visit visit) {
  if (rows.sparse) {
    SparseReader reader(*rows.sparse);
    reader.for_each_row({0, rows.data.rows},
                        [&](const SparseRow& row, std::int64_t) { visit(row); });
    return;
  }
  std::vector<std::int32_t> columns(rows.data.terms());
  std::iota(columns.begin(), columns.end(), 0);
  const Order order(rows.data.rows, 1, false, 0);
  Feed feed(rows, order);
  for (std::int64_t i = 0; i < rows.data.rows; ++i) {
    const SparseRow row = feed.at(i);
    if (row.weight > 0)
      visit(SparseRow{columns.data(), row.values, rows.data.terms(), row.weight, row.y});
  }
}

struct Rule {
  double rate, intercept_rate;
  double decay;  // What a step multiplies the coefficients by.
};

struct FeedKernels {
  // out[i * stride + j] = the value in row numbers[i] of column j. There are at most kMaxLanes.
  void (*gather)(Type type, const Strided* columns, int width, const std::int64_t* numbers,
                 int rows, double* out, std::ptrdiff_t stride);
  // The same for any number of columns that lie side by side, given the first.
  void (*gather_adjacent)(Type type, Strided first, int width, const std::int64_t* numbers,
                          int rows, double* out, std::ptrdiff_t stride);
  // A textbook step for each row that counts. Returns the new intercept. `coef` is padded with
  // kMaxLanes zeros.
  double (*take_rows)(DenseRun run, Rule rule, double intercept, double* coef);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::FeedKernels, feed_kernels)
}
