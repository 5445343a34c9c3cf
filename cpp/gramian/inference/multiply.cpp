#include "gramian/inference/multiply.hpp"

#include <algorithm>

#include "gramian/numeric/matrix.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"

namespace gramian {

void multiply_by_transpose(const double* a, const double* b, double* c, int m, int n, int k,
                           int threads) {
  constexpr std::ptrdiff_t kRows = 128;  // Of a: they stay in the cache while the panels pass.
  const std::int64_t tasks = ceil_div<std::int64_t>(m, kRows);
  parallel_for(tasks, plan_threads(threads, tasks, 0.05 * m * n * k), [&](int, std::int64_t task) {
    const std::ptrdiff_t top = task * kRows, rows = std::min(kRows, m - top);
    AlignedVector panel(std::size_t{kPanel} * k);
    for (std::ptrdiff_t first = 0; first < n; first += kPanel) {
      const int width = std::min<std::ptrdiff_t>(kPanel, n - first);
      for (std::ptrdiff_t l = 0; l < k; ++l) {
        for (int j = 0; j < width; ++j) panel[l * kPanel + j] = b[(first + j) * k + l];
      }
      multiply_kernels().by_panel(a + top * k, panel.data(), rows, k, width, c + top * n + first,
                                  n);
      checkpoint(rows * k * kPanel);
    }
  });
}

}  // namespace gramian
