// Numbers the distinct values of a key column, in ascending order.
#pragma once

#include <span>

#include "gramian/input/column.hpp"
#include "gramian/keys/key_table.hpp"

namespace gramian {

// Codes are looked up as rows are read, so nothing is stored for a row. The column's memory must
// outlive the coder.
class KeyCoder {
 public:
  static constexpr std::int32_t kMissing = -1;

  // Throws std::invalid_argument for more keys than an int32 can number.
  KeyCoder(Column column, std::int64_t rows, int threads);

  std::int64_t rows() const { return rows_; }
  std::int32_t count() const { return static_cast<std::int32_t>(first_rows_.size()); }
  // For each code, the first row that has it.
  const std::vector<std::int64_t>& first_rows() const { return first_rows_; }
  // The first row whose key is missing, or -1.
  std::int64_t first_missing() const { return first_missing_ < rows_ ? first_missing_ : -1; }
  // Whether no key is missing and the codes never decrease.
  bool sorted() const { return sorted_; }

  // The codes of rows [first, first + count). Any thread may call it.
  void read(std::int64_t first, std::int64_t count, std::int32_t* codes) const;
  // Code c becomes codes[c]. Some may become one code, or kMissing; none may be skipped.
  void renumber(std::span<const std::int32_t> codes);

 private:
  std::uint64_t survey(int threads);
  void number_densely(int threads);
  void number_by_hashing(int threads);

  Column column_;
  std::int64_t rows_, first_missing_;
  bool sorted_ = true;
  bool consecutive_ = false;  // A code is its key less the least, and needs no table.
  std::uint64_t least_ = 0, span_ = 0;
  std::vector<std::int64_t> first_rows_;
  // Each holds code + 1. Integers of a modest range index the first, from entry 1 on: entry 0
  // catches a key that another thread has changed. Other keys are hashed.
  Zeros<std::int32_t> dense_;
  KeyTable hashed_;
};

}  // namespace gramian
