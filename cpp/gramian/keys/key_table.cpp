#include "gramian/keys/key_table.hpp"

#include <limits>
#include <stdexcept>

#include "gramian/keys/long_loop.hpp"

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
  const int doublings = buckets_.size() < 256 ? 2 : 1;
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

void KeyTable::renumber(std::span<const std::int32_t> codes) {
  long_loop(buckets_.size(), [&](std::size_t b) {
    // Without a branch, so that the cache misses overlap: a free slot's -1 stays as it is.
    for (std::int32_t& code : std::span(buckets_[b].codes, Bucket::kSlots)) {
      const std::int32_t free = code >> 31;
      code = codes[code & ~free] | free;
    }
  });
}

}  // namespace gramian
