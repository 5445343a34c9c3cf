// Cuts rows into chunks, the tasks that threads take. The cut depends on the data's shape alone.
#pragma once

#include <algorithm>
#include <cstdint>

#include "gramian/base/matrix.hpp"
#include "gramian/base/target.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {

class Chunks {
 public:
  // `row_cost` is about the nanoseconds that a row takes, and `chunk_cost` what a chunk adds.
  Chunks(std::int64_t rows, double row_cost, double chunk_cost = 2000)
      : rows_(rows), cost_(static_cast<double>(rows) * row_cost) {
    // Enough chunks to balance many threads, while their overhead stays between 5% and 0.5%.
    const double most = cost_ / (20 * chunk_cost);
    const double wanted = std::max(std::min(most, 16.0), most / 10);
    std::int64_t count = round_up(static_cast<std::int64_t>(wanted) + 1, 2);
    if (cost_ < std::max(100e3, 4 * chunk_cost)) count = 1;
    size_ = round_up(ceil_div(std::max<std::int64_t>(rows, 1), count), 8 * kMaxLanes);
  }

  std::int64_t count() const { return ceil_div(rows_, size_); }
  std::int64_t begin(std::int64_t chunk) const { return chunk * size_; }
  std::int64_t end(std::int64_t chunk) const { return std::min(rows_, (chunk + 1) * size_); }
  int threads(int requested) const { return plan_threads(requested, count(), cost_); }

 private:
  std::int64_t rows_, size_;
  double cost_;
};

// About the nanoseconds that loading one row of a tile takes.
inline double load_cost(int variables) { return 0.3 * (variables + 1); }

}  // namespace gramian
