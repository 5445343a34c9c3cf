#include "gramian/sgd/spares.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
#include <mutex>

#include "gramian/numeric/matrix.hpp"

namespace gramian::sgd {
namespace {

constexpr std::size_t kMostBytes = 1 << 28;

struct Spare {
  void* memory;
  std::size_t bytes;
};

std::atomic<int> keepers = 0;
// Nothing waits for this lock, since a fork may find it held.
std::mutex mutex;
Spare spares[kMostBytes / kLeastSpare];  // The oldest first.
Spare* end = spares;
std::size_t total = 0;

// Chunks differ a little in size, so sizes go in steps of up to an eighth.
std::size_t rounded(std::size_t bytes) { return round_up(bytes, std::bit_floor(bytes) / 8); }

void* remove(Spare* spare) {
  void* const memory = spare->memory;
  total -= spare->bytes;
  end = std::copy(spare + 1, end, spare);
  return memory;
}

void trim(std::size_t most) {
  while (total > most) {
    const std::size_t bytes = spares->bytes;
    release_pages(remove(spares), bytes);
  }
}

}  // namespace

std::shared_ptr<void> keep_spares() {
  ++keepers;
  return {&keepers, [](void*) {
            if (--keepers > 0) return;
            if (const std::unique_lock lock(mutex, std::try_to_lock); lock) trim(0);
          }};
}

void* take_spare(std::size_t bytes) {
  bytes = rounded(bytes);
  if (const std::unique_lock lock(mutex, std::try_to_lock); lock) {
    for (Spare* spare = end; spare != spares;) {
      if ((--spare)->bytes == bytes) return remove(spare);
    }
  }
  return allocate_pages(bytes);
}

void leave_spare(void* memory, std::size_t bytes) {
  bytes = rounded(bytes);
  if (keepers > 0 && bytes <= kMostBytes / 4) {
    if (const std::unique_lock lock(mutex, std::try_to_lock); lock) {
      trim(kMostBytes - bytes);
      *end++ = {memory, bytes};
      total += bytes;
      return;
    }
  }
  release_pages(memory, bytes);
}

}  // namespace gramian::sgd
