// Numbers the distinct values of a key column, in ascending order.
#pragma once

#include <span>

#include "gramian/input/column.hpp"
#include "gramian/keys/key_table.hpp"
#include "gramian/keys/numberer.hpp"
#include "gramian/keys/ordinals.hpp"

namespace gramian {

// The codes of a long column are looked up as its rows are read, so memory grows with the keys and
// not with the rows. The column's memory must outlive the coder.
class KeyCoder {
 public:
  static constexpr std::int32_t kMissing = -1;

  // Throws std::invalid_argument for more keys than an int32 can number.
  KeyCoder(Column column, std::int64_t rows, int threads);
  // Of keys that are numbered already, with a code for each row.
  explicit KeyCoder(Numbering numbering);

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
  // Those of all the rows.
  void read_all(std::int32_t* codes, int threads) const;
  // Code c becomes codes[c]. Some may become one code, or kMissing; none may be skipped.
  void renumber(std::span<const std::int32_t> codes);

 private:
  // How a row's place is found. A key that another thread has changed may be at place -1.
  enum class Way {
    runs,     // The keys are sorted: its run's number, in `starts_`.
    lattice,  // They are evenly spaced in a modest range, as small integers or dates are.
    hashed,
    stored  // A place for each row takes little memory, or no more than the keys' tables.
  };

  Extent survey(std::uint64_t modest, int threads);
  void number_runs(int threads);
  void number_in_range(const Extent& extent, int threads);
  void number_scattered(std::uint64_t many, int threads);
  void number_densely(int threads);
  bool number_by_hashing(std::uint64_t most, bool store, int threads);
  void adopt(Numbering numbering);
  void store_codes(int threads);
  void find_places(std::int64_t first, std::int64_t count, std::int32_t* places) const;

  Column column_{};
  std::int64_t rows_, first_missing_;
  bool sorted_ = true;
  std::vector<std::int64_t> first_rows_;
  Way way_ = Way::lattice;
  std::int32_t places_ = 0;
  std::vector<std::int64_t> starts_;  // And then the end of the rows.
  Lattice lattice_{0, 1};
  KeyTable hashed_;
  Array<std::int32_t> stored_;
  Array<std::int32_t> codes_;  // Entry 1 + place. Empty if each place is its code.
};

// Writes outer * inner.count() + inner of each row's two codes, or kMissing if either is.
// `Integer` is std::int32_t or std::int64_t, and must hold the product of the counts.
template <class Integer>
void join_codes(const KeyCoder& outer, const KeyCoder& inner, Integer* joint, int threads);

}  // namespace gramian
