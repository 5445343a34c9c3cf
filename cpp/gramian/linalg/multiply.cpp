#include "gramian/linalg/multiply.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

constexpr int kBand = MultiplyKernels::kPanel;

// The columns outside which some rows of length k are all zeros. Most factors here are triangular.
struct Band {
  std::ptrdiff_t begin, end = 0;

  Band(const double* rows, std::ptrdiff_t count, std::ptrdiff_t k) : begin(k) {
    for (const double* row = rows; row < rows + count * k; row += k) {
      begin = std::find_if(row, row + begin, [](double value) { return value != 0; }) - row;
      std::ptrdiff_t last = k;
      while (last > end && row[last - 1] == 0) --last;
      end = last;
    }
  }
};

}  // namespace

void multiply_by_transpose(const double* a, const double* b, double* c, int m, int n, int k,
                           int threads) {
  constexpr std::ptrdiff_t kRows = 128;  // Of a: they stay in the cache while the panels pass.
  const std::int64_t tasks = ceil_div<std::int64_t>(m, kRows);
  std::vector<Band> bands;
  for (std::ptrdiff_t first = 0; first < n; first += kBand) {
    bands.emplace_back(b + first * k, std::min<std::ptrdiff_t>(kBand, n - first), k);
  }
  parallel_for(tasks, plan_threads(threads, tasks, 0.05 * m * n * k), [&](int, std::int64_t task) {
    const std::ptrdiff_t top = task * kRows, rows = std::min(kRows, m - top);
    const Band mine(a + top * k, rows, k);
    AlignedVector panel(std::size_t{kBand} * k);
    for (std::ptrdiff_t first = 0; first < n; first += kBand) {
      const int width = std::min<std::ptrdiff_t>(kBand, n - first);
      const Band& theirs = bands[first / kBand];
      const std::ptrdiff_t begin = std::max(mine.begin, theirs.begin);
      const int length = std::max<std::ptrdiff_t>(std::min(mine.end, theirs.end) - begin, 0);
      for (std::ptrdiff_t l = 0; l < length; ++l) {
        for (int j = 0; j < width; ++j) panel[l * kBand + j] = b[(first + j) * k + begin + l];
      }
      multiply_kernels().by_panel(a + top * k + begin, k, panel.data(), rows, length, width,
                                  c + top * n + first, n);
      checkpoint(rows * length * kBand);
    }
  });
}

Matrix times_transpose(const Matrix& a, const Matrix& b, int threads) {
  Matrix product(a.rows(), b.rows());
  multiply_by_transpose(a[0], b[0], product[0], a.rows(), b.rows(), a.columns(), threads);
  return product;
}

}  // namespace gramian
