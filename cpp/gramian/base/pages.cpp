#include "gramian/base/pages.hpp"

#include <algorithm>
#include <cstdint>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "gramian/base/interrupt.hpp"
#include "gramian/base/matrix.hpp"

namespace gramian {
namespace {

constexpr std::size_t kLine = 64, kHugePage = 1 << 21;
// Below this, too much of a huge page would be wasted.
constexpr std::size_t kLarge = 3 * kHugePage / 8;

}  // namespace

void* allocate_pages(std::size_t bytes) {
  if (bytes < kLarge) return ::operator new(bytes, std::align_val_t{kLine});
  // Arrays that all began at the start of a huge page would compete for the same cache sets.
  thread_local unsigned turn = 0;
  const std::size_t offset = (1 + turn++ % 32 * 37) * kLine;
  std::size_t size = offset + bytes;
  // Clearing a huge page takes as long as faulting in a few dozen small ones.
  if (size % kHugePage > kHugePage / 16) size = round_up(size, kHugePage);
  auto* const block = static_cast<std::byte*>(::operator new(size + kHugePage));
  std::byte* const start = block + -reinterpret_cast<std::uintptr_t>(block) % kHugePage;
#ifdef MADV_HUGEPAGE
  madvise(start, size, MADV_HUGEPAGE);
#endif
  reinterpret_cast<void**>(start + offset)[-1] = block;
  return start + offset;
}

void release_pages(void* memory, std::size_t bytes) {
  if (bytes < kLarge) return ::operator delete(memory, std::align_val_t{kLine});
  ::operator delete(static_cast<void**>(memory)[-1]);
}

Array<double> zeros(std::size_t size) {
  constexpr std::size_t kStep = 1 << 19;
  Array<double> values(size);
  for (std::size_t first = 0; first < size; first += kStep) {
    if (first > 0) checkpoint(8 * kStep);
    std::fill_n(values.data() + first, std::min(kStep, size - first), 0.0);
  }
  return values;
}

}  // namespace gramian
