// Reads blocks of a CSR matrix in place. Dtypes, duplicates, missing values and bad indices end
// here.
#pragma once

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

// A centre in two parts. Subtracting it from every entry would fill the matrix, so `offset` is
// left for the caller to carry through its algebra. That would cancel badly for a column far from
// zero. But such a column has an entry in every row, and so the reader can subtract its `shift`.
struct SplitCentre {
  SplitCentre(const SparseData& data, const std::vector<int>& full_columns, WideIn centre);

  WideArray shift;  // Of the columns, then the targets.
  Vector offset;
  bool shifts_columns;
};

// One reader serves one thread. The arguments must outlive it.
class SparseReader final : public Cursor {
 public:
  static constexpr int kBlockRows = 128;

  explicit SparseReader(const SparseData& data, const SplitCentre* centre = nullptr);

  // No column appears twice in a row. Throws BadValue, and std::invalid_argument for a bad index.
  Row at(std::int64_t row, std::int64_t until) override {
    if (row < first_ || row >= first_ + rows_) load(row, until);
    const auto i = static_cast<int>(row - first_);
    return {indices_.data() + begin_[i],
            values_.data() + begin_[i],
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
  void load(std::int64_t first, std::int64_t until);
  std::int64_t load_bounds(std::int64_t first, std::int64_t until);
  bool load_indices(std::int64_t start);
  bool load_values(std::int64_t start);
  void tidy_row(int i);

  const SparseData& data_;
  const WideArray* shift_;  // Null if no column has one.
  TileReader rest_;
  std::int64_t first_ = 0, dropped_ = 0;
  int rows_ = 0;
  int begin_[kBlockRows + 1], end_[kBlockRows];
  double weights_[kBlockRows];
  const double* y_ = nullptr;
  std::vector<std::int32_t> indices_;
  Vector values_, low_words_;
  std::vector<int> places_;  // Where each column was last put.
};

// The columns that have an entry in every row that counts.
std::vector<int> full_columns(const SparseData& data);

}  // namespace gramian::sgd
