#pragma once

#include <chrono>
#include <functional>

namespace gramian {

// About what starting or waking a thread can take, and so the longest that one waits by spinning.
constexpr auto kSpin = std::chrono::microseconds(150);

// Runs `job`, which must not throw, on another thread. Throws if there is none to be had.
// A thread lingers for kSpin after its job, so that a loop of short calls starts none. Then it
// ends: an idle process has no threads of ours.
void start_worker(std::function<void()> job);

}  // namespace gramian
