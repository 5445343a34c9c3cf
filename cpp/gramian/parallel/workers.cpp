#include "gramian/parallel/workers.hpp"

#include <pthread.h>

#include <atomic>
#include <memory>
#include <thread>

namespace gramian {
namespace {

using Job = std::function<void()>;

// A lingering thread sits in a seat, which is null when free, `waiting` while the thread has no
// job, and then the job that a caller hands it. No lock is held, so a fork can leave none behind.
std::atomic<Job*> seats[64];
Job waiting;

[[maybe_unused]] const int forgotten_after_fork = pthread_atfork(nullptr, nullptr, [] {
  for (auto& seat : seats) seat = nullptr;
});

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

void serve(Job* first) {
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
  if (!handed) std::thread(serve, owned.get()).detach();
  owned.release();
}

}  // namespace gramian
