// Lets long loops answer Ctrl-C without knowing about Python or about threads.
#pragma once

#include <atomic>
#include <cstdint>

namespace gramian {

// Call from every long loop, with about the number of arithmetic operations since the last call.
// Throws if the work is to stop.
void checkpoint(std::int64_t work);

// The hook throws to stop the work. It runs on the calling thread, at most 20 times a second.
void set_interrupt_hook(void (*hook)());

// While one lives, this thread's checkpoints do not run the hook.
class Uninterrupted {
 public:
  Uninterrupted();
  Uninterrupted(const Uninterrupted&) = delete;
  ~Uninterrupted();
};

// What `checkpoint` throws on a worker thread.
struct Cancelled {};

// Makes this thread a worker, whose checkpoints watch `stop` and never run the hook.
void watch_for_cancellation(const std::atomic<bool>& stop);

}  // namespace gramian
