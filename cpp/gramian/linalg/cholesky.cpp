// The factor and its inverse obey one recurrence, with different right-hand sides:
//   out[j][i] = (right(j, i) - sum over k < i of out[j][k] L[i][k]) / L[i][i].
// It runs for a panel of j at once, with j along the SIMD lanes, and a square block of i at a time.
#include "gramian/linalg/cholesky.hpp"

#include <algorithm>
#include <numbers>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/linalg/multiply.hpp"
#include "gramian/linalg/power_iteration.hpp"

namespace gramian {
namespace {

constexpr int kPanel = Cholesky::kPanel, kBlock = kPanel * kPanel;

}  // namespace

Cholesky::Cholesky(const Symmetric& matrix, std::span<const double> scales, double least_eigenvalue,
                   int threads, int most_skipped)
    : order_(static_cast<int>(scales.size())),
      threads_(plan_threads(threads, panels(), 1.0 * order_ * order_ * order_ / 6 / 30)),
      reciprocals_(order_) {
  well_conditioned_ = order_ == 0 || factor(matrix, scales, least_eigenvalue, most_skipped);
  if (!well_conditioned_ || order_ <= 1) return;
  // The eigenvalues average at most 1, so the product of all but the least is below e.
  double determinant = 1;
  for (double reciprocal : reciprocals_) determinant /= square(reciprocal);
  well_conditioned_ = determinant >= std::numbers::e * least_eigenvalue ||
                      this->least_eigenvalue() >= least_eigenvalue;
}

double Cholesky::least_eigenvalue() const {
  return 1 / largest_eigenvalue(order_, [this](std::span<double> v) {
           forward(v);
           backward(v);
         });
}

bool Cholesky::factor(const Symmetric& matrix, std::span<const double> scales, double least_pivot,
                      int most_skipped) {
  const CholeskyKernels& kernels = cholesky_kernels();
  const int last = panels() - 1;
  lower_.resize(offset(last) + round_up(order_, kLinesAtOnce) * kPanel);
  const auto fill = [&](int index, int block) {
    const int first = block * kPanel, count = height(block);
    double* const lines = lower_.data() + offset(index);
    double* const out = lines + first * kPanel;
    std::fill_n(out, round_up(count, kLinesAtOnce) * kPanel, 0.0);
    for (int lane = 0; lane < height(index); ++lane) {
      const int j = index * kPanel + lane, end = std::min(count, j + 1 - first);
      const double* const row = matrix.row(j).hi + first;
      for (int i = 0; i < end; ++i) out[i * kPanel + lane] = row[i] * scales[j] * scales[first + i];
      if (index == block && scales[j] == 0) out[lane * kPanel + lane] = 1;
    }
    kernels.subtract(out, count, panel(block), lines, first);
    kernels.substitute(out, count, panel(block) + first * kPanel, &reciprocals_[first],
                       least_pivot);
    for (int i = 0; i < count && index == block; ++i) {
      std::fill_n(out + i * kPanel, i + 1, 0.0);
      if (reciprocals_[first + i] == 0) skipped_.push_back(first + i);
    }
    checkpoint(std::int64_t{kBlock} * first);
  };
  const auto sound = [&] { return std::ssize(skipped_) <= most_skipped; };
  fill(0, 0);
  // Once a block on the diagonal is done, those below it are independent.
  for (int block = 0; block < last && sound(); ++block) {
    const int tasks = last - block;
    parallel_for(tasks, std::min(tasks, threads_), [&](int, std::int64_t task) {
      fill(block + 1 + static_cast<int>(task), block);
      if (task == 0) fill(block + 1, block + 1);
    });
  }
  if (!sound()) return false;
  for (int j : skipped_) {  // Its column of L is zero already.
    for (int k = 0; k < j; ++k) lower_[offset(j / kPanel) + k * kPanel + j % kPanel] = 0;
    reciprocals_[j] = 1;
  }
  return true;
}

void Cholesky::invert(double* out, std::ptrdiff_t out_stride) const {
  const CholeskyKernels& kernels = cholesky_kernels();
  parallel_for(panels(), threads_, [&](int, std::int64_t index) {
    const int start = static_cast<int>(index) * kPanel, width = height(start / kPanel);
    Array<double> lines = zeros(round_up(order_ - start, kLinesAtOnce) * kPanel);
    for (int j = 0; j < width; ++j) lines[j * kPanel + j] = 1;
    for (int first = start; first < order_; first += kPanel) {
      const int count = height(first / kPanel);
      const double* const factors = panel(first / kPanel);
      double* const block = lines.data() + (first - start) * kPanel;
      double reciprocals[kPanel];
      std::copy_n(&reciprocals_[first], count, reciprocals);
      kernels.subtract(block, count, factors + start * kPanel, lines.data(), first - start);
      kernels.substitute(block, count, factors + first * kPanel, reciprocals, 0);
      for (int j = 0; j < width; ++j) {
        double* const row = out + (start + j) * out_stride + first;
        for (int i = 0; i < count; ++i) row[i] = block[i * kPanel + j];
      }
      checkpoint(std::int64_t{kBlock} * (first - start));
    }
  });
}

Matrix Cholesky::inverse() const {
  Matrix root(order_, order_);
  invert(root[0], order_);
  return times_transpose(root, root, threads_);
}

void Cholesky::forward(std::span<double> v) const {
  for (int first = 0; first < order_; first += kPanel) {
    const int count = height(first / kPanel);
    const double* const lines = panel(first / kPanel);
    double line[kPanel] = {};
    std::copy_n(&v[first], count, line);
    if (first > 0) cholesky_kernels().subtract_combination(line, v.data(), lines, first);
    for (int i = 0; i < count; ++i) {
      const double solved = v[first + i] = line[i] * reciprocals_[first + i];
      for (int j = i + 1; j < count; ++j) line[j] -= solved * lines[(first + i) * kPanel + j];
    }
  }
}

void Cholesky::backward(std::span<double> v) const {
  for (int first = (panels() - 1) * kPanel; first >= 0; first -= kPanel) {
    const int count = height(first / kPanel);
    const double* const lines = panel(first / kPanel);
    double line[kPanel] = {};
    std::copy_n(&v[first], count, line);
    for (int j = count - 1; j >= 0; --j) {
      const double solved = v[first + j] = line[j] *= reciprocals_[first + j];
      for (int i = 0; i < j; ++i) line[i] -= solved * lines[(first + i) * kPanel + j];
    }
    if (first > 0) cholesky_kernels().subtract_dots(v.data(), line, lines, first);
  }
}

}  // namespace gramian
