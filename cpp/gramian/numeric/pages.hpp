// Large arrays in huge pages: faulting in small ones takes longer than a whole pass over them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <new>
#include <vector>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {

// Asks for huge pages wherever a whole one fits in memory that has not been touched yet.
void advise_huge_pages(void* memory, std::size_t bytes);

// Vector(size), for a vector of doubles that may be large enough to want those, and Ctrl-C.
template <class Vector>
Vector zeros(std::size_t size) {
  constexpr std::size_t kStep = 1 << 19;
  if (size < kStep) return Vector(size);
  Vector values;
  values.reserve(size);
  advise_huge_pages(values.data(), size * sizeof(double));
  while (values.size() < size) {
    values.resize(std::min(size, values.size() + kStep));
    checkpoint(8 * kStep);
  }
  return values;
}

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
