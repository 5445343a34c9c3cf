// Reads blocks of a CSR matrix in place. Dtypes, duplicates, missing values and bad indices end
// here.
#pragma once

#include <span>

#include "gramian/input/element.hpp"
#include "gramian/input/range.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian {

// Entry k is values[k], in column indices[k].
struct SparseRow {
  const std::int32_t* indices;
  const double* values;
  int size;
  double weight, y;  // The weight is 0 if the row does not count.
};

GRAMIAN_INLINE double dot(const SparseRow& row, const double* coef) {
  const auto term = [&](std::ptrdiff_t k) { return row.values[k] * coef[row.indices[k]]; };
  double even = 0, odd = 0;
  std::ptrdiff_t k = 0;
  for (; k + 1 < row.size; k += 2) {
    even += term(k);
    odd += term(k + 1);
  }
  return k < row.size ? even + odd + term(k) : even + odd;
}

GRAMIAN_INLINE void add_multiple(const SparseRow& row, double factor, double* out) {
#pragma GCC unroll 2
  for (int k = 0; k < row.size; ++k) out[row.indices[k]] += factor * row.values[k];
}

// Contiguous int32 or int64.
struct Indices {
  const std::byte* data;
  bool wide;

  std::int64_t operator[](std::int64_t i) const {
    return wide ? read<std::int64_t>(data + 8 * i) : read<std::int32_t>(data + 4 * i);
  }
};

// From this many columns on, their arrays are far larger than the cache.
constexpr int kManyColumns = 1 << 18;

struct SparseData {
  // About the nanoseconds that a pass spends on a row.
  double row_cost() const {
    return 5 + (columns < kManyColumns ? 1.5 : 3.5) * static_cast<double>(entries) /
                   static_cast<double>(rest.rows + 1);
  }

  const Data& rest;  // The row count, y and the weights. It has no X.
  int columns;
  Indices starts, indices;
  Column values;
  std::int64_t entries;  // Both `indices` and `values` have at least this many.
};

// For a row whose entries do not lie within the matrix.
[[noreturn]] void refuse_row(std::int64_t row);

// Throws if one is out of range.
void copy_indices(const SparseData& data, std::int64_t start, int count, std::int32_t* out);

// Throws for the first fault in the rows, as a reader would.
void refuse_faults(const SparseData& data);

// The columns, in order, that have an entry in every row that counts.
std::vector<int> full_columns(const SparseData& data);

// What a reader subtracts. Subtracting a centre from every entry would fill the matrix, so most of
// it is left for the caller to carry through its algebra. That would cancel badly for a column far
// from zero. But such a column is full, and so it can be shifted as it is read.
struct ColumnShifts {
  template <class Of>
  ColumnShifts(const std::vector<int>& full_columns, Of centre, Wide y) : y(y) {
    for (int j : full_columns) {
      if (const Wide shift = centre(j); shift.hi != 0) columns.emplace_back(j, shift);
    }
  }

  std::vector<std::pair<int, Wide>> columns;
  Wide y;
};

// What a matrix may hold that takes time to look for.
struct Oddities {
  bool duplicates = true;
  bool missing = true;  // Or infinite values.
};

// One reader serves one thread. The arguments must outlive it.
class SparseReader {
 public:
  static constexpr int kBlockRows = 128;
  // This many column numbers can be read past a row's own: mostly those of the next rows.
  static constexpr int kAhead = 128;

  explicit SparseReader(const SparseData& data, const ColumnShifts* shifts = nullptr,
                        Oddities sought = {});

  // Valid until the next call. The rows from `row` up to `until` will be asked for next.
  // Throws BadValue, and std::invalid_argument for a bad index.
  GRAMIAN_INLINE SparseRow at(std::int64_t row, std::int64_t until) {
    if (!holds(row)) load(row, until);
    return row_in_block(static_cast<int>(row - first_));
  }

  // visit(row, its number) for those of `rows` that count. Those up to `until` will follow.
  template <class Visit>
  GRAMIAN_INLINE void for_each_row(Range rows, std::int64_t until, Visit visit) {
    for (std::int64_t next = rows.begin; next < rows.end;) {
      if (!holds(next)) load(next, until);
      const std::int64_t first = first_;
      const auto end = static_cast<int>(std::min<std::int64_t>(rows.end - first, rows_));
      for (auto i = static_cast<int>(next - first); i < end; ++i) {
        if (const SparseRow row = row_in_block(i); row.weight > 0) visit(row, first + i);
      }
      next = first + end;
    }
  }
  template <class Visit>
  GRAMIAN_INLINE void for_each_row(Range rows, Visit visit) {
    for_each_row(rows, rows.end, visit);
  }

  // Names the row that will be asked for after `until`.
  void expect(std::int64_t row) { expected_ = row; }

  // These cover all the blocks read.
  std::int64_t dropped() const { return dropped_; }
  Oddities found() const { return found_; }

 private:
  // An array of the next block. Asking for a piece of it at each row keeps the memory bus busy
  // while the caller computes. The pieces are equal, so that the loop's length is predictable.
  struct Stream {
    // It must be inlined: GCC drops a call to a function that only prefetches.
    GRAMIAN_INLINE void prefetch(int row) const {
      const std::uintptr_t piece = address + row * bytes_a_row;
      for (std::uintptr_t byte = 0; byte < bytes_a_row; byte += 64) {
        __builtin_prefetch(reinterpret_cast<const void*>(piece + byte), 0, 2);
      }
    }

    std::uintptr_t address = 0, bytes_a_row = 0;
  };

  bool holds(std::int64_t row) const { return row >= first_ && row < first_ + rows_; }
  GRAMIAN_INLINE SparseRow row_in_block(int i) const {
    for (const Stream& stream : upcoming_) stream.prefetch(i);
    const int begin = begin_[i];
    return {indices_.data() + begin, block_values_ + begin, end_[i] - begin, weights_[i],
            y_ ? y_[i] : 0};
  }

  void load(std::int64_t first, std::int64_t until);
  std::int64_t load_bounds(std::int64_t first, std::int64_t until);
  void aim_streams(std::int64_t row);
  bool is_sorted() const;
  bool borrow_values(std::int64_t start);
  bool load_values(std::int64_t start);
  void drop_if_missing(int i);
  void merge_duplicates(int i);
  std::int64_t& slot_of(int column, int begin);
  void shift_row(int i, bool sorted);

  const SparseData& data_;
  std::span<const std::pair<int, Wide>> shifts_;
  Oddities sought_, found_{false, false};
  TileReader rest_;
  std::int64_t first_ = 0, expected_ = 0, dropped_ = 0;
  int rows_ = 0;
  int begin_[kBlockRows + 1], end_[kBlockRows];
  double weights_[kBlockRows];
  const double* y_ = nullptr;
  const double* block_values_ = nullptr;  // In the matrix itself, or `values_`.
  std::vector<std::int32_t> indices_;
  Array<double> values_, low_words_;
  Stream upcoming_[2];
  // A hash table of one row's columns. A slot holds origin_ + an entry's place in the block, which
  // only grows: so those of earlier rows count as free.
  std::vector<std::int64_t> slots_;
  std::int64_t origin_ = 1;
};

// For a reader's row: asks for what the next rows will need of arrays with an entry for each
// column. It comes from the outer caches.
template <class... Entry>
GRAMIAN_INLINE void prefetch_columns(const SparseRow& row, int k, const Entry*... arrays) {
  constexpr int kNear = 48;
  static_assert(kNear <= SparseReader::kAhead);
  const int j = row.indices[k + kNear];
  (__builtin_prefetch(arrays + j), ...);
}

// Wide arrays come from memory, which takes longer. The second-level cache can wait for more lines
// at once than the first.
template <class... Entry>
GRAMIAN_INLINE void prefetch_if_wide(const SparseRow& row, int columns, const Entry*... arrays) {
  if (columns < kManyColumns) return;
  for (int k = 0; k < row.size; ++k) {
    const int j = row.indices[k + SparseReader::kAhead];
    (__builtin_prefetch(arrays + j, 0, 2), ...);
    // An entry may straddle two lines.
    ((64 % sizeof(Entry) ? __builtin_prefetch(arrays + j + 1, 0, 2) : void()), ...);
  }
}

struct EntryKernels {
  // Copies column indices of 4 or 8 bytes. False if one is out of range.
  bool (*copy_indices)(const std::byte* from, bool wide, int count, int columns, std::int32_t* out);
  // How many indices are not above the one before them.
  int (*count_descents)(const std::int32_t* indices, int count);
  bool (*all_finite)(const double* values, int count);
};
GRAMIAN_DISPATCH(EntryKernels, entry_kernels)

}  // namespace gramian
