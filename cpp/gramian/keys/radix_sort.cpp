#include "gramian/keys/radix_sort.hpp"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

void insertion_sort(std::span<Tagged> items) {
  for (std::size_t i = 1; i < items.size(); ++i) {
    const Tagged item = items[i];
    std::size_t j = i;
    for (; j > 0 && item.key < items[j - 1].key; --j) items[j] = items[j - 1];
    items[j] = item;
  }
}

// Deals the items into buckets by the highest bits in which they differ, and sorts each bucket.
void sort(std::span<Tagged> items, Tagged* spare) {
  if (items.size() <= 24) return insertion_sort(items);
  const auto [least, greatest] = std::ranges::minmax(items, {}, &Tagged::key);
  if (least.key == greatest.key) return;
  const std::uint64_t base = least.key, range = greatest.key - base;
  const int bits = std::min(static_cast<int>(std::bit_width(items.size())), 12);
  const int shift = std::max(static_cast<int>(std::bit_width(range)) - bits, 0);
  std::vector<std::size_t> next((range >> shift) + 1);
  for (const Tagged& item : items) ++next[(item.key - base) >> shift];
  for (std::size_t start = 0; std::size_t& count : next) {
    count = std::exchange(start, start + count);
  }
  for (const Tagged& item : items) spare[next[(item.key - base) >> shift]++] = item;
  std::copy_n(spare, items.size(), items.begin());
  checkpoint(20 * std::ssize(items));
  for (std::size_t begin = 0; std::size_t end : next) {
    if (end > begin + 1) sort(items.subspan(begin, end - begin), spare);
    begin = end;
  }
}

}  // namespace

void radix_sort(std::span<Tagged> items) {
  std::vector<Tagged> spare(items.size());
  sort(items, spare.data());
}

}  // namespace gramian
