// A hash table that numbers keys as they first appear.
#pragma once

#include "gramian/keys/numberer.hpp"
#include "gramian/keys/ordinals.hpp"

namespace gramian {

// Throws std::invalid_argument for more keys than an int32 can number.
void check_key_count(std::size_t count);

// A key lies in the bucket that its hash names or, if that was full, in the next with room. Keys
// are looked up a block at a time: first all in their own buckets, without a branch, so that their
// cache misses overlap.
class alignas(64) KeyTable {
 public:
  static constexpr int kBlock = kMostProbes;

  std::int32_t size() const { return size_; }

  // For count <= kBlock keys. One that is not there gets -1.
  void find(const std::uint64_t* keys, int count, std::int32_t* codes) const {
    look_up(keys, count, codes, [&](int i) {
      const auto [bucket, slot] = place(keys[i]);
      return buckets_[bucket].codes[slot];
    });
  }

  // The code of a key. One that is not there gets the next, after a call of fresh().
  template <class Fresh>
  std::int32_t add(std::uint64_t key, Fresh fresh) {
    const Place at = place(key);
    if (const std::int32_t code = buckets_[at.bucket].codes[at.slot]; code >= 0) return code;
    fresh();
    return insert(key, at);
  }

  // The same for count <= kBlock keys, with fresh(i) for key i.
  template <class Fresh>
  void add(const std::uint64_t* keys, int count, std::int32_t* codes, Fresh fresh) {
    look_up(keys, count, codes, [&](int i) { return add(keys[i], [&] { fresh(i); }); });
  }

  // In ascending order. It uses the tables up. `all`, unless null, is an empty table that is given
  // every key, with its rank for a code.
  static Ranks rank(std::span<KeyTable> tables, KeyTable* all, int threads);

 private:
  struct Place {
    std::size_t bucket;
    int slot;
  };

  template <class Search>
  void look_up(const std::uint64_t* keys, int count, std::int32_t* codes, Search search) const {
    std::uint64_t missed[kBlock / 64];
    ordinal_kernels().probe(buckets_.data(), shift_, keys, count, codes, missed);
    for (int first = 0; first < count; first += 64) {
      for (std::uint64_t bits = missed[first / 64]; bits != 0; bits &= bits - 1) {
        const int i = first + __builtin_ctzll(bits);
        codes[i] = i > 0 && keys[i] == keys[i - 1] ? codes[i - 1] : search(i);
      }
    }
  }

  // Where a key is, or would go.
  Place place(std::uint64_t key) const {
    for (std::size_t b = hash_of(key) >> shift_;; b = (b + 1) & (buckets_.size() - 1)) {
      const Bucket& bucket = buckets_[b];
      unsigned suits = 0;
      for (int slot = 0; slot < Bucket::kSlots; ++slot) {
        suits |= ((bucket.keys[slot] == key) | (bucket.codes[slot] < 0)) << slot;
      }
      if (suits != 0) return {b, __builtin_ctz(suits)};
    }
  }

  std::int32_t insert(std::uint64_t key, Place at);
  void grow();

  Array<Bucket> buckets_ = Array<Bucket>(4);
  int shift_ = 62;
  std::int32_t size_ = 0;
};

}  // namespace gramian
