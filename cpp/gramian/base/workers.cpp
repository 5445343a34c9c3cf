#include "gramian/base/workers.hpp"

#include <atomic>
#include <exception>
#include <memory>
#include <thread>

#ifndef _WIN32
#include <pthread.h>
#include <sys/mman.h>
#endif

namespace gramian {
namespace {

using Job = std::function<void()>;

// A lingering thread sits in a seat, which is null when free, `waiting` while the thread has no
// job, and then the job that a caller hands it. No lock is held, so a fork can leave none behind.
std::atomic<Job*> seats[64];
Job waiting;

#ifndef _WIN32
[[maybe_unused]] const int forgotten_after_fork = pthread_atfork(nullptr, nullptr, [] {
  for (auto& seat : seats) seat = nullptr;
});
#endif

bool replace(std::atomic<Job*>& seat, Job* expected, Job* desired) {
  return seat.load(std::memory_order_relaxed) == expected &&
         seat.compare_exchange_strong(expected, desired);
}

Job* linger() {
  for (auto& seat : seats) {
    if (!replace(seat, nullptr, &waiting)) continue;
    const auto deadline = std::chrono::steady_clock::now() + kSpin;
    while (seat == &waiting && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::yield();
    }
    Job* const handed = seat.exchange(nullptr);
    return handed == &waiting ? nullptr : handed;
  }
  return nullptr;
}

#ifdef _WIN32
// Windows allocates a thread's thread-local data as it starts the thread.
using Reserve = std::unique_ptr<std::byte>;

Reserve set_aside() { return nullptr; }
#else
// glibc allocates a library's thread-local data on a thread's first use of it, and ends the
// process if it cannot. So a thread starts only with memory set aside for that.
constexpr std::size_t kReserveSize = 1 << 18;

struct Unmap {
  void operator()(void* pages) const { munmap(pages, kReserveSize); }
};
using Reserve = std::unique_ptr<void, Unmap>;

Reserve set_aside() {
  void* const pages =
      mmap(nullptr, kReserveSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  return Reserve(pages);
}
#endif

void serve(Job* first, Reserve reserve) {
  reserve.reset();
  // This uses both our thread-local data and the C++ runtime's, which any throw needs.
  [[maybe_unused]] thread_local volatile int claimed;
  claimed = std::uncaught_exceptions();
  for (std::unique_ptr<Job> job(first); job; job.reset(linger())) {
    (*job)();
    job.reset();
  }
}

}  // namespace

void start_worker(std::function<void()> job) {
  auto owned = std::make_unique<Job>(std::move(job));
  bool handed = false;
  for (auto& seat : seats) handed = handed || replace(seat, &waiting, owned.get());
  if (!handed) std::thread(serve, owned.get(), set_aside()).detach();
  owned.release();
}

}  // namespace gramian
