// The two tables that keys are looked up in. In both, 0 stands for "not there".
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {

// The high bits of a product depend on all the key's bits. A second round breaks up the
// arithmetic progressions, such as timestamps, that one would gather into runs.
inline std::uint64_t scramble(std::uint64_t key) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  key *= kGoldenRatio;
  return (key ^ (key >> 32)) * kGoldenRatio;
}

template <class T, class Before>
void sort_interruptibly(std::vector<T>& values, Before before) {
  constexpr unsigned kCalls = 512;
  unsigned calls = 0;
  std::sort(values.begin(), values.end(), [&](const T& a, const T& b) {
    if (++calls % kCalls == 0) checkpoint(100 * kCalls);
    return before(a, b);
  });
}

// An array of zeros whose pages take no memory until they are written.
template <class T>
class Zeros {
 public:
  Zeros() = default;
  explicit Zeros(std::size_t size) : values_(static_cast<T*>(std::calloc(size, sizeof(T)))) {
    if (!values_) throw std::bad_alloc();
  }

  T* data() const { return values_.get(); }

 private:
  struct Free {
    void operator()(T* values) const { std::free(values); }
  };
  std::unique_ptr<T, Free> values_;
};

// Open addressing with linear probing, at most half full.
class KeyTable {
 public:
  struct Entry {
    std::uint64_t key;
    std::int64_t value;
  };

  explicit KeyTable(std::size_t expected = 0)
      : entries_(std::bit_ceil(room_for(expected) + 2)),
        shift_(std::countl_zero(entries_.size()) + 1) {}

  std::int64_t find(std::uint64_t key) const { return entries_[place(key)].value; }

  // Does nothing if the key is there already.
  void insert(std::uint64_t key, std::int64_t value) {
    Entry& entry = entries_[place(key)];
    if (entry.value != 0) return;
    entry = {key, value};
    if (room_for(++size_) > entries_.size()) grow();
  }

  std::vector<Entry>& entries() { return entries_; }

 private:
  // A second probe is a mispredicted branch, which costs more than the space while that is cached.
  static std::size_t room_for(std::size_t keys) {
    return std::max(2 * keys, std::min<std::size_t>(6 * keys, 65000));
  }

  std::size_t place(std::uint64_t key) const {
    std::size_t i = scramble(key) >> shift_;
    while (entries_[i].key != key && entries_[i].value != 0) i = (i + 1) & (entries_.size() - 1);
    return i;
  }

  void grow() {
    KeyTable larger(size_);
    for (const Entry& entry : entries_) {
      if (entry.value == 0) continue;
      larger.insert(entry.key, entry.value);
      checkpoint(100);
    }
    *this = std::move(larger);
  }

  std::vector<Entry> entries_;
  int shift_;
  std::size_t size_ = 0;
};

}  // namespace gramian
