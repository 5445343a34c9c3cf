#include "gramian/keys/radix_sort.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/keys/long_loop.hpp"

namespace gramian {
namespace {

constexpr std::size_t kFew = 24;

void insertion_sort(std::span<Tagged> items) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Tagged item = items[i];
    std::size_t j = i;
    for (; j > 0 && item.key < items[j - 1].key; --j) items[j] = items[j - 1];
    items[j] = item;
  }
}

// Deals the items into buckets by the highest bits in which they differ, and sorts each bucket.
void sort(std::span<Tagged> items, Tagged* spare, int threads) {
  if (items.size() <= kFew) return insertion_sort(items);
  std::uint64_t base = items[0].key, greatest = base;
  long_loop(items.size(), [&](std::size_t i) {
    base = std::min(base, items[i].key);
    greatest = std::max(greatest, items[i].key);
  });
  const std::uint64_t range = greatest - base;
  if (range == 0) return;
  // About a bucket for each item while they are all in the cache, and else a few long ones.
  const int bits = items.size() < 1 << 15 ? static_cast<int>(std::bit_width(items.size())) : 8;
  const int shift = std::max(static_cast<int>(std::bit_width(range)) - bits, 0);
  std::vector<std::size_t> next((range >> shift) + 1);
  const auto bucket = [=](std::size_t i) { return (items[i].key - base) >> shift; };
  long_loop(items.size(), [&](std::size_t i) { ++next[bucket(i)]; });
  for (std::size_t start = 0; std::size_t& count : next) {
    count = std::exchange(start, start + count);
  }
  long_loop(items.size(), [&](std::size_t i) { spare[next[bucket(i)]++] = items[i]; });
  checkpoint(20 * std::ssize(items));
  const auto sort_buckets = [&](std::size_t first, std::size_t last) {
    std::size_t begin = first > 0 ? next[first - 1] : 0, sorted = begin;
    std::copy(spare + begin, spare + next[last - 1], items.data() + begin);
    // Small buckets are left to one pass of insertion, which mispredicts fewer branches.
    for (std::size_t end : std::span(next).subspan(first, last - first)) {
      if (end - begin > kFew) {
        insertion_sort(items.subspan(sorted, begin - sorted));
        sort(items.subspan(begin, end - begin), spare + begin, 1);
        sorted = end;
      }
      begin = end;
    }
    insertion_sort(items.subspan(sorted, begin - sorted));
  };
  const std::size_t buckets = next.size(), tasks = std::min<std::size_t>(buckets, 64);
  threads = plan_threads(threads, tasks, 5.0 * static_cast<double>(items.size()));
  if (threads == 1) return sort_buckets(0, buckets);
  parallel_for(tasks, threads, [&](int, std::size_t task) {
    sort_buckets(task * buckets / tasks, (task + 1) * buckets / tasks);
  });
}

}  // namespace

void radix_sort(std::span<Tagged> items, int threads) {
  Array<Tagged> spare(items.size() > kFew ? items.size() : 0);
  sort(items, spare.data(), threads);
}

Array<std::int32_t> ranks_of(std::span<const Tagged> items) {
  Array<std::int32_t> ranks(items.size());
  long_loop(items.size(),
            [&](std::size_t i) { ranks[items[i].tag] = static_cast<std::int32_t>(i); });
  return ranks;
}

}  // namespace gramian
