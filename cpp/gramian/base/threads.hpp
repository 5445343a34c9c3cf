// Threads over a task counter.
// Results do not depend on their number as long as the cutting into tasks does not.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace gramian {

// How many threads to use for `tasks` tasks that would take one thread about `nanoseconds`.
// `requested` is the user's limit; 0 means the CPU affinity, capped by OMP_NUM_THREADS.
int plan_threads(int requested, std::int64_t tasks, double nanoseconds);

// Caps what plan_threads gives the calling thread, for hosts that run several calls at once.
// 0 lifts the cap. Returns the one before.
int limit_threads(int most);

// `worker` is below the thread count, and no two threads share one: index scratch space by it.
using Task = std::function<void(int worker, std::int64_t task)>;

// Runs every task. If some throw, the caller gets the exception of the first in task order.
void parallel_for(std::int64_t tasks, int threads, const Task& run);

// The same, and `finish` follows each task, one at a time and in task order. A task starts only
// when the one `window` places before it is finished.
void parallel_for(std::int64_t tasks, int threads, const Task& run, int window,
                  const std::function<void(std::int64_t task)>& finish);

// Calls visit(i) for each i below `count`, where a call takes about `nanoseconds`.
template <class Visit>
void for_each_index(int count, double nanoseconds, int requested, Visit visit) {
  const int group = 1 + static_cast<int>(20e3 / nanoseconds), tasks = (count + group - 1) / group;
  const auto run = [&](int, std::int64_t task) {
    const int first = static_cast<int>(task) * group;
    for (int i = first; i < first + group && i < count; ++i) visit(i);
  };
  if (tasks <= 1) return run(0, 0);
  parallel_for(tasks, plan_threads(requested, tasks, count * nanoseconds), run);
}

// Calls merge(compute(worker, task)) for each task: computing in parallel, merging in order.
template <class Compute, class Merge>
void reduce_in_order(std::int64_t tasks, int threads, Compute compute, Merge merge) {
  if (threads <= 1) {
    for (std::int64_t task = 0; task < tasks; ++task) merge(compute(0, task));
    return;
  }
  const int window = 3 * threads;
  std::vector<std::optional<decltype(compute(0, std::int64_t{}))>> slots(window);
  parallel_for(
      tasks, threads,
      [&](int worker, std::int64_t task) { slots[task % window].emplace(compute(worker, task)); },
      window,
      [&](std::int64_t task) {
        merge(std::move(*slots[task % window]));
        slots[task % window].reset();
      });
}

}  // namespace gramian
