// The two tables that keys are looked up in. In both, 0 stands for "not there".
#pragma once

#include <bit>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <vector>

namespace gramian {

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
      : entries_(std::bit_ceil(2 * expected + 2)), shift_(std::countl_zero(entries_.size()) + 1) {}

  std::int64_t find(std::uint64_t key) const { return entries_[place(key)].value; }

  // Does nothing if the key is there already.
  void insert(std::uint64_t key, std::int64_t value) {
    Entry& entry = entries_[place(key)];
    if (entry.value != 0) return;
    entry = {key, value};
    if (2 * ++size_ > entries_.size()) grow();
  }

  std::vector<Entry>& entries() { return entries_; }

 private:
  // The high bits of a product depend on all the key's bits. A second round breaks up the
  // arithmetic progressions, such as timestamps, that one would gather into runs.
  std::size_t home(std::uint64_t key) const {
    constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    key *= kGoldenRatio;
    return (key ^ (key >> 32)) * kGoldenRatio >> shift_;
  }

  std::size_t place(std::uint64_t key) const {
    std::size_t i = home(key);
    while (entries_[i].key != key && entries_[i].value != 0) i = (i + 1) & (entries_.size() - 1);
    return i;
  }

  void grow() {
    KeyTable larger(size_);
    for (const Entry& entry : entries_) {
      if (entry.value != 0) larger.insert(entry.key, entry.value);
    }
    *this = std::move(larger);
  }

  std::vector<Entry> entries_;
  int shift_;
  std::size_t size_ = 0;
};

}  // namespace gramian
