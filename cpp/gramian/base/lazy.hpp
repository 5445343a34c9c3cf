#pragma once

#include <atomic>
#include <memory>

namespace gramian {

// A value that is computed on first use. It has no lock for a fork to find held: threads that meet
// here each compute the value, and the first to finish is kept.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(Lazy&& other) noexcept : value_(other.value_.exchange(nullptr)) {}
  Lazy& operator=(Lazy&& other) noexcept {
    delete value_.exchange(other.value_.exchange(nullptr));
    return *this;
  }
  ~Lazy() { delete value_.load(); }

  template <class Compute>
  const T& get(Compute compute) const {
    const T* known = value_.load();
    if (known) return *known;
    auto fresh = std::make_unique<const T>(compute());
    return value_.compare_exchange_strong(known, fresh.get()) ? *fresh.release() : *known;
  }

 private:
  mutable std::atomic<const T*> value_{};
};

}  // namespace gramian
