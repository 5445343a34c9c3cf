// Each thread numbers the keys that it meets, in a table of its own. The keys of all the tables are
// then put in order and the rows renumbered, so that the codes do not depend on the threads.
#pragma once

#include <limits>
#include <span>

#include "gramian/base/pages.hpp"
#include "gramian/input/chunks.hpp"

namespace gramian {

struct Numbering {
  Array<std::int32_t> codes;             // For each row, -1 where its key is missing; or none.
  std::vector<std::int64_t> first_rows;  // For each code.
  std::int64_t first_missing;            // Or the number of rows.
  bool sorted;                           // Whether there are codes, and they never decrease.
};

// Where the tables' keys come among the distinct keys of them all.
struct Ranks {
  std::int32_t distinct = 0;
  Array<std::int32_t> of_keys;  // Table 0's in the order of their codes, then table 1's, and so on.
};

class Numberer {
 public:
  struct alignas(64) Notes {
    Array<std::int64_t> first_rows;  // For each of a table's codes.
    std::int64_t first_missing = std::numeric_limits<std::int64_t>::max();

    void miss(std::int64_t row) { first_missing = std::min(first_missing, row); }
  };
  using Visit = std::function<void(int table, Notes& notes, std::int64_t begin, std::int64_t end)>;

  // `row_cost` is as for Chunks. Without `store`, no row's code is kept.
  Numberer(std::int64_t rows, double row_cost, int threads, bool store);

  int tables() const { return static_cast<int>(notes_.size()); }
  // Where visits write each row's code in their table, or -1. Null without `store`.
  std::int32_t* codes() { return codes_.empty() ? nullptr : codes_.data(); }
  // Visits about so many more rows on each thread, and returns whether any are left. A table meets
  // its rows in ascending order.
  bool advance(std::int64_t rows, const Visit& visit);
  Numbering finish(const Ranks& ranks);

 private:
  const std::int64_t rows_;
  const Chunks chunks_;
  std::vector<Notes> notes_;
  std::vector<int> owners_;  // The table of each chunk so far.
  Array<std::int32_t> codes_;
};

}  // namespace gramian
