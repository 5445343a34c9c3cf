// Reads blocks of a CSR matrix in place. Dtypes, duplicates, missing values and bad indices end
// here.
#pragma once

#include <span>

#include "gramian/input/tile_reader.hpp"
#include "gramian/sgd/rows.hpp"

namespace gramian::sgd {

// Contiguous int32 or int64.
struct Indices {
  const std::byte* data;
  bool wide;

  std::int64_t operator[](std::int64_t i) const {
    return wide ? read<std::int64_t>(data + 8 * i) : read<std::int32_t>(data + 4 * i);
  }
};

struct SparseData {
  const Data& rest;  // The row count, y and the weights. It has no X.
  int columns;
  Indices starts, indices;
  Column values;
  std::int64_t entries;  // Both `indices` and `values` have at least this many.
};

// Returns how many are not above the one before them. Throws if one is out of range.
int copy_indices(const SparseData& data, std::int64_t start, int count, std::int32_t* out);

// A centre in two parts. Subtracting it from every entry would fill the matrix, so `offset` is
// left for the caller to carry through its algebra. That would cancel badly for a column far from
// zero. But such a column has an entry in every row, and so the reader can subtract its `shift`.
struct SplitCentre {
  // `centre` covers the columns, then the targets, and must outlive this.
  SplitCentre(const SparseData& data, const std::vector<int>& full_columns, WideIn centre);
  SplitCentre(const SplitCentre&) = delete;

  WideIn targets;
  std::span<const double> offset;
  WideArray shift;  // Empty if no column is full.

 private:
  Vector remainder_;
};

// One reader serves one thread. The arguments must outlive it.
class SparseReader final : public Cursor {
 public:
  static constexpr int kBlockRows = 128;
  // This many column numbers can be read past a row's own: mostly those of the next rows.
  static constexpr int kAhead = 48;

  explicit SparseReader(const SparseData& data, const SplitCentre* centre = nullptr);

  // No column appears twice in a row. Throws BadValue, and std::invalid_argument for a bad index.
  Row at(std::int64_t row, std::int64_t until) override {
    if (row < first_ || row >= first_ + rows_) load(row, until);
    const auto i = static_cast<int>(row - first_);
    prefetch_block_after(begin_[i], end_[i]);
    return {indices_.data() + begin_[i],
            block_values_ + begin_[i],
            1,
            end_[i] - begin_[i],
            weights_[i],
            y_ ? y_[i] : 0};
  }

  // visit(row, its number) for the rows of the block that count.
  template <class Visit>
  void for_each_row(Block block, Visit visit) {
    for (std::int64_t i = block.begin; i < block.end; ++i) {
      if (const Row row = at(i, block.end); row.weight > 0) visit(row, i);
    }
  }

  // Rows left out for a missing value, in all the blocks read.
  std::int64_t dropped() const { return dropped_; }

 private:
  // Spread over the rows, this keeps the memory bus busy while the caller computes.
  // It is non-temporal, to leave the cache to what the caller keeps for each column.
  // It must be inlined: GCC drops a call to a function that only prefetches.
  GRAMIAN_INLINE void prefetch_block_after(int begin, int end) const {
    const auto request = [&](const void* data, std::ptrdiff_t size) __attribute__((always_inline)) {
      const auto base = reinterpret_cast<std::uintptr_t>(data) + next_entry_ * size;
      for (std::ptrdiff_t byte = begin * size; byte < end * size; byte += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(base + byte), 0, 0);
      }
    };
    const Strided& values = data_.values.segments[0].values;
    request(data_.indices.data, data_.indices.wide ? 8 : 4);
    request(values.data, std::min<std::ptrdiff_t>(values.stride, 16));
  }

  void load(std::int64_t first, std::int64_t until);
  std::int64_t load_bounds(std::int64_t first, std::int64_t until);
  bool load_indices(std::int64_t start);
  bool borrow_values(std::int64_t start);
  bool load_values(std::int64_t start);
  void tidy_row(int i);

  const SparseData& data_;
  const WideArray* shift_;  // Null if no column has one.
  TileReader rest_;
  std::int64_t first_ = 0, next_entry_ = 0, dropped_ = 0;
  int rows_ = 0;
  int begin_[kBlockRows + 1], end_[kBlockRows];
  double weights_[kBlockRows];
  const double* y_ = nullptr;
  const double* block_values_ = nullptr;  // In the matrix itself, or `values_`.
  std::vector<std::int32_t> indices_;
  Vector values_, low_words_;
  std::vector<int> places_;  // Where each column was last put.
};

// The columns that have an entry in every row that counts.
std::vector<int> full_columns(const SparseData& data);

}  // namespace gramian::sgd
