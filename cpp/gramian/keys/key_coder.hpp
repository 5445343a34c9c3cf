// Numbers the distinct values of a key column, in ascending order.
#pragma once

#include <cstdlib>
#include <memory>
#include <span>

#include "gramian/input/column.hpp"
#include "gramian/keys/key_table.hpp"
#include "gramian/keys/ordinals.hpp"

namespace gramian {

// An array of zeros whose pages take no memory until they are written.
template <class T>
class Zeros {
 public:
  Zeros() = default;
  explicit Zeros(std::size_t size) : values_(static_cast<T*>(std::calloc(size, sizeof(T)))) {
    if (!values_) throw std::bad_alloc();
  }

  T* data() const { return values_.get(); }

 private:
  struct Free {
    void operator()(T* values) const { std::free(values); }
  };
  std::unique_ptr<T, Free> values_;
};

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
  Extent survey(int threads);
  void number_densely(int threads);
  void number_by_hashing(int threads);

  Column column_;
  std::int64_t rows_, first_missing_;
  bool sorted_ = true;
  Lattice lattice_{0, 1};
  std::uint64_t span_ = 0;
  std::vector<std::int64_t> first_rows_;
  // Evenly spaced keys of a modest range, such as small integers or dates, have their places on
  // the lattice. Else span_ is 0, and a key's place is its number in this table. A key that another
  // thread has changed is at place -1.
  KeyTable<std::uint64_t> hashed_;
  // Entry 1 + place is code + 1, or 0. Null if each place is its code.
  Zeros<std::int32_t> codes_;
};

}  // namespace gramian
