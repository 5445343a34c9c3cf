// Large arrays in huge pages: faulting in small ones takes longer than a whole pass over them.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace gramian {

// Memory that starts on a cache line, and lies in huge pages if there is much of it.
void* allocate_pages(std::size_t bytes);
void release_pages(void* memory);

template <class T>
struct PageAllocator {
  using value_type = T;

  PageAllocator() = default;
  template <class U>
  PageAllocator(const PageAllocator<U>&) {}
  T* allocate(std::size_t n) { return static_cast<T*>(allocate_pages(n * sizeof(T))); }
  void deallocate(T* memory, std::size_t) { release_pages(memory); }
  void construct(T* place) { ::new (place) T; }
  bool operator==(const PageAllocator&) const = default;
};

// Unlike a plain std::vector, one that is given only a size is left unset.
template <class T>
using Array = std::vector<T, PageAllocator<T>>;

}  // namespace gramian
