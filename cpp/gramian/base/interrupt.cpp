#include "gramian/base/interrupt.hpp"

#include <chrono>

namespace gramian {
namespace {

using Clock = std::chrono::steady_clock;

// Reading the clock costs as much as a few hundred operations.
constexpr std::int64_t kWorkBetweenLooks = 1 << 18;
constexpr auto kTimeBetweenHooks = std::chrono::milliseconds(50);

void (*interrupt_hook)() = nullptr;

struct Watch {
  const std::atomic<bool>* stop = nullptr;
  std::int64_t work = 0;
  int uninterrupted = 0;
  Clock::time_point last_hook;
};
thread_local Watch watch;

}  // namespace

void checkpoint(std::int64_t work) {
  Watch& mine = watch;
  if ((mine.work += work) < kWorkBetweenLooks) return;
  mine.work = 0;
  if (mine.stop) {
    if (*mine.stop) throw Cancelled{};
  } else if (interrupt_hook && mine.uninterrupted == 0 &&
             Clock::now() - mine.last_hook > kTimeBetweenHooks) {
    interrupt_hook();
    mine.last_hook = Clock::now();
  }
}

void set_interrupt_hook(void (*hook)()) { interrupt_hook = hook; }

Uninterrupted::Uninterrupted() { ++watch.uninterrupted; }
Uninterrupted::~Uninterrupted() { --watch.uninterrupted; }

void watch_for_cancellation(const std::atomic<bool>& stop) { watch.stop = &stop; }

}  // namespace gramian
