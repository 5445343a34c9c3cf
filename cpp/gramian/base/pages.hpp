// Arrays that start on a cache line, so that no SIMD load straddles two. Large ones lie in huge
// pages: faulting in small pages takes longer than a whole pass over them.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace gramian {

void* allocate_pages(std::size_t bytes);
void release_pages(void* memory, std::size_t bytes);

template <class T, bool Zeroed>
struct PageAllocator {
  using value_type = T;
  template <class U>
  struct rebind {
    using other = PageAllocator<U, Zeroed>;
  };

  PageAllocator() = default;
  template <class U>
  PageAllocator(const PageAllocator<U, Zeroed>&) {}
  T* allocate(std::size_t n) {
    return static_cast<T*>(tiny(n) ? ::operator new(n * sizeof(T)) : allocate_pages(n * sizeof(T)));
  }
  void deallocate(T* memory, std::size_t n) {
    tiny(n) ? ::operator delete(memory) : release_pages(memory, n * sizeof(T));
  }
  void construct(T* place) { Zeroed ? ::new (place) T() : ::new (place) T; }
  bool operator==(const PageAllocator&) const = default;

  // Aligning these would cost more than it saves.
  static bool tiny(std::size_t n) {
    return !Zeroed && n * sizeof(T) <= 1024 && alignof(T) <= alignof(std::max_align_t);
  }
};

using AlignedVector = std::vector<double, PageAllocator<double, true>>;

// Unlike a plain std::vector, one that is given only a size is left unset. A tiny one is aligned
// only as its type needs.
template <class T>
using Array = std::vector<T, PageAllocator<T, false>>;

// Answers Ctrl-C, should there be very many.
Array<double> zeros(std::size_t size);

}  // namespace gramian
