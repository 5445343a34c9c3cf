#include "gramian/base/read_once.hpp"

#include "gramian/base/threads.hpp"

namespace gramian {

double read_once(const std::vector<std::span<const double>>& arrays, int threads) {
  constexpr std::size_t kTasks = 64;
  double total = 0, nanoseconds = 0;
  for (const auto array : arrays) nanoseconds += 0.2 * static_cast<double>(array.size());
  reduce_in_order(
      kTasks, plan_threads(threads, kTasks, nanoseconds),
      [&](int, std::size_t task) {
        double sum = 0;
        for (const auto array : arrays) {
          const std::size_t begin = array.size() * task / kTasks;
          sum +=
              read_kernels().sum(array.data() + begin, array.size() * (task + 1) / kTasks - begin);
        }
        return sum;
      },
      [&](double sum) { total += sum; });
  return total;
}

}  // namespace gramian
