#include "gramian/keys/key_table.hpp"

#include <limits>
#include <stdexcept>

#include "gramian/keys/long_loop.hpp"
#include "gramian/keys/radix_sort.hpp"

namespace gramian {

void check_key_count(std::size_t count) {
  if (count >= std::numeric_limits<std::int32_t>::max()) {
    throw std::invalid_argument("there are more than 2 billion distinct keys");
  }
}

std::int32_t KeyTable::insert(std::uint64_t key, Place at) {
  check_key_count(size_ + 1);
  buckets_[at.bucket].keys[at.slot] = key;
  buckets_[at.bucket].codes[at.slot] = size_;
  // With half the slots filled, one key in 40 is out of its own bucket. Room costs less than that
  // while the table is small.
  const std::size_t buckets = buckets_.size();
  if (std::size_t(size_) >= (buckets < 8192 ? buckets : buckets * Bucket::kSlots / 2)) grow();
  return size_++;
}

// Buckets are in the order of their hashes, so both tables are passed from end to end.
void KeyTable::grow() {
  const int doublings = buckets_.size() < 65536 ? 2 : 1;
  Array<Bucket> old;
  old.reserve(buckets_.size() << doublings);
  long_loop(buckets_.size() << doublings, [&](std::size_t) { old.emplace_back(); });
  old.swap(buckets_);
  shift_ -= doublings;
  std::vector<std::uint8_t> filled(buckets_.size());
  long_loop(old.size(), [&](std::size_t from) {
    for (int slot = 0; old[from].codes[slot] >= 0; ++slot) {
      std::size_t to = hash_of(old[from].keys[slot]) >> shift_;
      while (filled[to] == Bucket::kSlots) to = (to + 1) & (buckets_.size() - 1);
      const int free = filled[to]++;
      buckets_[to].keys[free] = old[from].keys[slot];
      buckets_[to].codes[free] = old[from].codes[slot];
    }
  });
}

// A table of all the keys would take twice the memory that sorting them does.
Ranks KeyTable::rank(std::span<KeyTable> tables, KeyTable* all, int threads) {
  std::vector<std::int64_t> starts{0};
  for (const KeyTable& table : tables) starts.push_back(starts.back() + table.size());
  Array<Tagged> items(starts.back());
  const int listers = plan_threads(threads, std::ssize(tables), 5.0 * std::ssize(items));
  parallel_for(std::ssize(tables), listers, [&](int, std::int64_t t) {
    const KeyTable table = std::move(tables[t]);
    const std::int64_t start = starts[t];
    Tagged spare;  // For the free slots, on which no branch is then needed.
    Tagged* next = items.data() + start;
    long_loop(table.buckets_.size(), [&](std::size_t b) {
      const Bucket& bucket = table.buckets_[b];
      for (int slot = 0; slot < Bucket::kSlots; ++slot) {
        const bool filled = bucket.codes[slot] >= 0;
        Tagged* const places[]{&spare, next};
        *places[filled] = {bucket.keys[slot], start + bucket.codes[slot]};
        next += filled;
      }
    });
  });
  radix_sort(items, threads);
  Ranks ranks{0, Array<std::int32_t>(items.size())};
  std::size_t distinct = 0;
  long_loop(items.size(), [&](std::size_t i) {
    distinct += i == 0 || items[i].key != items[i - 1].key;
    ranks.of_keys[items[i].tag] = static_cast<std::int32_t>(distinct - 1);
    if (all) all->add(items[i].key, [] {});
  });
  check_key_count(distinct);
  ranks.distinct = static_cast<std::int32_t>(distinct);
  return ranks;
}

}  // namespace gramian
