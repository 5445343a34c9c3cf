#include "gramian/numeric/pages.hpp"

#include <sys/mman.h>

#include <cstdint>

#include "gramian/numeric/matrix.hpp"

namespace gramian {
namespace {

constexpr std::size_t kLine = 64, kHugePage = 1 << 21;

}  // namespace

void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % kHugePage;
  if (skip < bytes) madvise(static_cast<std::byte*>(memory) + skip, bytes - skip, MADV_HUGEPAGE);
#endif
}

void* allocate_pages(std::size_t bytes) {
  std::size_t alignment = kLine, offset = kLine, size = offset + bytes;
  if (bytes >= kHugePage / 4) {
    // Arrays that all began at the start of a huge page would compete for the same cache sets.
    thread_local unsigned turn = 0;
    alignment = kHugePage;
    offset += turn++ % 32 * 37 * kLine;
    size = offset + bytes;
    // Clearing a huge page takes as long as faulting in a few dozen small ones.
    if (size % kHugePage > kHugePage / 16) size = round_up(size, kHugePage);
  }
  auto* const block = static_cast<std::byte*>(::operator new(size + alignment));
  std::byte* const start = block + -reinterpret_cast<std::uintptr_t>(block) % alignment;
  if (alignment == kHugePage) advise_huge_pages(start, size);
  reinterpret_cast<void**>(start + offset)[-1] = block;
  return start + offset;
}

void release_pages(void* memory) { ::operator delete(static_cast<void**>(memory)[-1]); }

}  // namespace gramian
