// An update of a wide model takes a few dozen large arrays, and gives them back. Having the system
// clear their pages again for each chunk would take a quarter of the time. So while a stream runs,
// freed arrays are kept for the next to use.
#pragma once

#include <memory>

#include "gramian/numeric/pages.hpp"

namespace gramian::sgd {

// Spares are kept, up to 256 MiB in all, for as long as any result of this lives.
std::shared_ptr<void> keep_spares();

// Below this many bytes, malloc keeps its own spares.
constexpr std::size_t kLeastSpare = 1 << 20;

void* take_spare(std::size_t bytes);
void leave_spare(void* memory, std::size_t bytes);

template <class T>
struct SpareAllocator : PageAllocator<T, false> {
  template <class U>
  struct rebind {
    using other = SpareAllocator<U>;
  };

  T* allocate(std::size_t n) {
    if (n * sizeof(T) < kLeastSpare) return PageAllocator<T, false>::allocate(n);
    return static_cast<T*>(take_spare(n * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t n) {
    if (n * sizeof(T) < kLeastSpare) return PageAllocator<T, false>::deallocate(memory, n);
    leave_spare(memory, n * sizeof(T));
  }
};

// As gramian::Array.
template <class T>
using Array = std::vector<T, SpareAllocator<T>>;

}  // namespace gramian::sgd
