#include "gramian/base/threads.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

#include "gramian/base/cores.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/base/workers.hpp"

namespace gramian {
namespace {

// Starting a thread takes tens of microseconds.
constexpr double kNanosecondsPerThread = 80e3;

thread_local int thread_limit = 0;

// Shared, because a worker may start only after the caller has done every task and left.
class Team : public std::enable_shared_from_this<Team> {
 public:
  Team(std::int64_t tasks, const Task& run, int window,
       const std::function<void(std::int64_t)>& finish)
      : tasks_(tasks), run_(run), finish_(finish), ready_(window) {}

  void run_all(int threads) {
    try {
      for (int worker = 1; worker < threads; ++worker) {
        start_worker([team = shared_from_this(), worker] {
          watch_for_cancellation(team->stop_);
          std::unique_lock lock(team->mutex_);
          team->work(worker, lock);
        });
      }
    } catch (const std::exception&) {
      // The system has no more threads to give; those that started do all the work.
    }
    std::unique_lock lock(mutex_);
    work(0, lock);
    // The last tasks usually end sooner than a sleeping thread would wake.
    const auto deadline = std::chrono::steady_clock::now() + kSpin;
    lock.unlock();
    while (running_ > 0 && std::chrono::steady_clock::now() < deadline) std::this_thread::yield();
    lock.lock();
    while (running_ > 0) wait(lock);
    next_ = tasks_;
    if (error_) std::rethrow_exception(std::exchange(error_, nullptr));
  }

 private:
  void work(int worker, std::unique_lock<std::mutex>& lock) {
    while (!error_ && next_ < tasks_) {
      if (finish_ && next_ >= finished_ + std::ssize(ready_)) {
        wait(lock);
        continue;
      }
      const std::int64_t task = next_++;
      ++running_;
      if (attempt(lock, task, [&] { run_(worker, task); }) && finish_) finish_ready(lock, task);
      --running_;
      changed_.notify_all();
    }
  }

  // Whichever thread finds the next task in order complete finishes it, and any after it.
  void finish_ready(std::unique_lock<std::mutex>& lock, std::int64_t task) {
    ready_[task % ready_.size()] = true;
    while (!error_ && ready_[finished_ % ready_.size()]) {
      const std::int64_t next = finished_;
      ready_[next % ready_.size()] = false;
      if (attempt(lock, next, [&] { finish_(next); })) ++finished_;
    }
  }

  // Meanwhile the calling thread stays alert for interrupts.
  void wait(std::unique_lock<std::mutex>& lock) {
    if (changed_.wait_for(lock, std::chrono::milliseconds(20)) == std::cv_status::timeout) {
      attempt(lock, -1, [] { checkpoint(1 << 30); });
    }
  }

  // Runs `step` unlocked. A fault in the data lets earlier tasks run on, since they may hold an
  // earlier fault; anything else (an interrupt, no memory) cancels them.
  template <class Step>
  bool attempt(std::unique_lock<std::mutex>& lock, std::int64_t task, Step step) {
    std::exception_ptr error;
    lock.unlock();
    try {
      step();
    } catch (const Cancelled&) {
      lock.lock();
      return false;
    } catch (const std::logic_error&) {
      error = std::current_exception();
    } catch (...) {
      error = std::current_exception();
      task = -1;
    }
    lock.lock();
    if (!error) return true;
    if (!error_ || task < error_task_) {
      error_ = error;
      error_task_ = task;
    }
    if (task < 0) stop_ = true;
    return false;
  }

  const std::int64_t tasks_;
  const Task& run_;
  const std::function<void(std::int64_t)>& finish_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<char> ready_;
  std::int64_t next_ = 0, finished_ = 0, error_task_ = 0;
  std::atomic<int> running_ = 0;
  std::exception_ptr error_;
  std::atomic<bool> stop_ = false;
};

}  // namespace

int limit_threads(int most) { return std::exchange(thread_limit, most); }

int plan_threads(int requested, std::int64_t tasks, double nanoseconds) {
  double useful = std::min(static_cast<double>(tasks), nanoseconds / kNanosecondsPerThread);
  if (thread_limit > 0) useful = std::min<double>(useful, thread_limit);
  if (useful < 2) return 1;
  return static_cast<int>(std::min<double>(useful, requested > 0 ? requested : default_threads()));
}

void parallel_for(std::int64_t tasks, int threads, const Task& run) {
  if (threads > 1) return parallel_for(tasks, threads, run, 0, nullptr);
  for (std::int64_t task = 0; task < tasks; ++task) run(0, task);
}

void parallel_for(std::int64_t tasks, int threads, const Task& run, int window,
                  const std::function<void(std::int64_t)>& finish) {
  std::make_shared<Team>(tasks, run, window, finish)->run_all(std::max(threads, 1));
}

}  // namespace gramian
