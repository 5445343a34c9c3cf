// Threads for work on a model that is already half changed.
#pragma once

#include <algorithm>

#include "gramian/numeric/matrix.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"

namespace gramian::sgd {

// Cuts `count` items of about `cost` nanoseconds into blocks, for run(begin, end), which must not
// throw. This thread does any that others could not, and gives the results to merge(begin, result)
// in order. No signal handler runs meanwhile, since one might read the model.
template <class Run, class Merge>
void unfailing(int count, double cost, int threads, Run run, Merge merge) noexcept {
  constexpr int kMostBlocks = 16;
  const int size = std::max(ceil_div(count, kMostBlocks), 1 + static_cast<int>(30e3 / cost));
  const int blocks = ceil_div(count, size);
  std::optional<decltype(run(0, 0))> results[kMostBlocks];
  const auto task = [&](int, std::int64_t block) {
    const int begin = static_cast<int>(block) * size;
    results[block] = run(begin, begin + std::min(size, count - begin));
  };
  const Uninterrupted throughout;
  try {
    parallel_for(blocks, plan_threads(threads, blocks, cost * count), task);
  } catch (const std::exception&) {  // Of memory or threads.
  }
  for (int block = 0; block < blocks; ++block) {
    if (!results[block]) task(0, block);
    merge(block * size, *results[block]);
  }
}

}  // namespace gramian::sgd
