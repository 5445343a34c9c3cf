// A hash table that numbers keys as they first appear.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <limits>
#include <span>
#include <stdexcept>
#include <vector>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {

// The high bits of a product depend on all the key's bits. A second round breaks up the
// arithmetic progressions, such as timestamps, that one would gather into runs.
inline std::uint64_t hash_of(std::uint64_t key) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  key *= kGoldenRatio;
  return (key ^ (key >> 32)) * kGoldenRatio;
}

// Open addressing with linear probing. Keys are looked up a block at a time: the first probes of
// them all come first, without a branch, so that their cache misses overlap.
template <class Key>
class KeyTable {
 public:
  static constexpr int kBlock = 512;

  KeyTable() : KeyTable(0) {}
  explicit KeyTable(std::size_t expected) { make_room(expected); }

  // In the order of their codes.
  std::span<const Key> keys() const { return std::span(keys_).subspan(1); }

  // For count <= kBlock keys. One that is not there gets -1.
  void find(const Key* keys, int count, std::int32_t* codes) const {
    probe(keys, count, codes, [&](const Key& key) { return slots_[place(key)]; });
  }

  // The same, but one that is not there gets the next code.
  // Throws std::invalid_argument for more keys than an int32 can number.
  void add(const Key* keys, int count, std::int32_t* codes) {
    probe(keys, count, codes, [&](const Key& key) {
      std::int32_t& slot = slots_[place(key)];
      return slot != 0 ? slot : insert(key, slot);
    });
  }

  // For any number of keys. Returns their codes.
  std::vector<std::int32_t> add(std::span<const Key> keys) {
    std::vector<std::int32_t> codes(keys.size());
    for (std::size_t i = 0; i < keys.size(); i += kBlock) {
      add(&keys[i], static_cast<int>(std::min<std::size_t>(kBlock, keys.size() - i)), &codes[i]);
      checkpoint(100 * kBlock);
    }
    return codes;
  }

 private:
  // A second probe costs more than the space, while that is cached.
  static std::size_t room_for(std::size_t keys) {
    return std::max(3 * keys, std::min<std::size_t>(12 * keys + 64, 1 << 17));
  }

  template <class Search>
  void probe(const Key* keys, int count, std::int32_t* codes, Search search) const {
    const std::int32_t* const slots = slots_.data();
    const int shift = shift_;
#pragma GCC unroll 4
    for (int i = 0; i < count; ++i) codes[i] = slots[hash_of(keys[i]) >> shift] - 1;
    for (int first = 0; first < count; first += 64) {
      const Key* const known = keys_.data();  // A search may move them.
      std::uint64_t missed = 0;
#pragma GCC unroll 4
      for (int i = std::min(first + 64, count) - 1; i >= first; --i) {
        const bool same = known[codes[i] + 1] == keys[i];
        missed = 2 * missed + (!same | (codes[i] < 0));
      }
      for (; missed != 0; missed &= missed - 1) {
        const int i = first + std::countr_zero(missed);
        codes[i] = i > 0 && keys[i] == keys[i - 1] ? codes[i - 1] : search(keys[i]) - 1;
      }
    }
  }

  std::size_t place(const Key& key) const {
    std::size_t i = hash_of(key) >> shift_;
    while (slots_[i] != 0 && !(keys_[slots_[i]] == key)) i = (i + 1) & (slots_.size() - 1);
    return i;
  }

  [[gnu::noinline]] std::int32_t insert(const Key& key, std::int32_t& slot) {
    if (keys_.size() >= std::numeric_limits<std::int32_t>::max()) {
      throw std::invalid_argument("there are more than 2 billion distinct keys");
    }
    const std::int32_t entry = slot = static_cast<std::int32_t>(keys_.size());
    keys_.push_back(key);
    if (room_for(entry) > slots_.size()) make_room(entry);
    return entry;
  }

  void make_room(std::size_t keys) {
    slots_.assign(std::bit_ceil(room_for(keys)), 0);
    shift_ = std::countl_zero(slots_.size()) + 1;
    for (std::int32_t entry = 1; entry < std::ssize(keys_); ++entry) {
      if (entry % kBlock == 0) checkpoint(100 * kBlock);
      std::size_t i = hash_of(keys_[entry]) >> shift_;
      while (slots_[i] != 0) i = (i + 1) & (slots_.size() - 1);
      slots_[i] = entry;
    }
  }

  std::vector<std::int32_t> slots_;  // Each is an entry of keys_, or 0 if it is free.
  std::vector<Key> keys_ = std::vector<Key>(1);
  int shift_ = 0;
};

}  // namespace gramian
