#include "gramian/numeric/cholesky.hpp"

#include <algorithm>

#include "gramian/numeric/power_iteration.hpp"
#include "gramian/numeric/products.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"

namespace gramian {
namespace {

constexpr int kMaxBlock = 5;

// The factor and its inverse obey one recurrence, with different right-hand sides:
//   out[j][i] = (right(j, i) - sum over k < i of out[j][k] L[i][k]) / L[i][i].
// This fills the block of `out` at rows j0.., columns i0... Entries not yet filled are zero, so
// the block kernel can take the sum over whole vectors, from column `start` up to the block.
// `finish(j, i, numerator)` gives each entry.
template <class Finish>
void fill_block(double* out, const double* lower, std::ptrdiff_t stride, int order, int j0, int i0,
                int start, Finish finish) {
  const ProductKernels& kernels = product_kernels();
  const int block = kernels.block;
  double dots[round_up(kMaxBlock * kMaxBlock, kMaxLanes)];
  kernels.block_dots(out + j0 * stride + start, lower + i0 * stride + start, stride,
                     round_up(i0, kMaxLanes) - start, dots);
  for (int i = i0; i < std::min(i0 + block, order); ++i) {
    for (int j = j0; j < std::min(j0 + block, order); ++j) {
      double sum = dots[(j - j0) * block + (i - i0)];
      for (int k = i0; k < i; ++k) sum += out[j * stride + k] * lower[i * stride + k];
      out[j * stride + i] = finish(j, i, sum);
    }
  }
}

// Rows go through the recurrence in bands, so that the rows of L are read once for each band.
constexpr int kBand = 60;  // A multiple of every target's block.

}  // namespace

Cholesky::Cholesky(const Symmetric& matrix, std::span<const double> scales, double least_eigenvalue,
                   int threads, int most_skipped)
    : order_(static_cast<int>(scales.size())),
      threads_(threads),
      stride_((ceil_div(order_, kMaxLanes) | 1) * kMaxLanes),
      lower_(zeros<AlignedVector>((order_ + kMaxBlock) * stride_)),
      reciprocals_(order_) {
  // No eigenvalue is above the least pivot, and a factor of one column has no other.
  well_conditioned_ = factor(matrix, scales, least_eigenvalue, most_skipped);
  if (!well_conditioned_ || order_ <= 1) return;
  least_eigenvalue_ = 1 / largest_eigenvalue(order_, [this](std::span<double> v) {
                        forward(v);
                        backward(v);
                      });
  well_conditioned_ = least_eigenvalue_ >= least_eigenvalue;
}

bool Cholesky::factor(const Symmetric& matrix, std::span<const double> scales, double least_pivot,
                      int most_skipped) {
  const int block = product_kernels().block;
  bool sound = true;
  const auto finish = [&](int j, int i, double sum) {
    if (j < i) return 0.0;
    const double rest = matrix.row(j).hi[i] * scales[j] * scales[i] - sum;
    if (j > i) return rest * reciprocals_[i];
    const double pivot = scales[i] == 0 ? 1 : rest;
    if (pivot >= least_pivot) {
      reciprocals_[i] = 1 / std::sqrt(pivot);
      return std::sqrt(pivot);
    }
    skipped_.push_back(i);  // Its reciprocal stays 0, and so will the entries below it.
    sound = std::ssize(skipped_) <= most_skipped;
    return 1.0;
  };
  const auto fill = [&](int first_row, int end_row, int first_column, int end_column) {
    for (int i0 = first_column; i0 < end_column; i0 += block) {
      for (int j0 = std::max(first_row, i0); j0 < end_row; j0 += block) {
        fill_block(lower_.data(), lower_.data(), stride_, order_, j0, i0, 0, finish);
      }
    }
    checkpoint(std::int64_t{end_row - first_row} * (end_column - first_column) * end_column);
  };
  // Columns go in panels. Once a panel's own rows are done, the bands below it are independent.
  for (int panel = 0; panel < order_ && sound; panel += 2 * kBand) {
    const int end = std::min(panel + 2 * kBand, order_), bands = ceil_div(order_ - end, kBand);
    fill(panel, end, panel, end);
    if (bands == 0) break;
    const double products = 1.0 * (order_ - end) * (end - panel) * end;
    parallel_for(bands, plan_threads(threads_, bands, products / 30), [&](int, std::int64_t band) {
      const int first = end + static_cast<int>(band) * kBand;
      fill(first, std::min(first + kBand, order_), panel, end);
    });
  }
  for (int i : skipped_) {
    std::fill_n(lower_.data() + i * stride_, i, 0.0);
    reciprocals_[i] = 1;
  }
  return sound;
}

void Cholesky::invert(double* out, std::ptrdiff_t out_stride) const {
  const int block = product_kernels().block;
  const auto finish = [&](int j, int i, double sum) { return ((i == j) - sum) * reciprocals_[i]; };
  const int bands = ceil_div(order_, kBand);
  const int threads = plan_threads(threads_, bands, std::pow(order_, 3) / 6 / 30);
  parallel_for(bands, threads, [&](int, std::int64_t index) {
    const int band = static_cast<int>(index) * kBand, end = std::min(band + kBand, order_);
    AlignedVector rows((end - band + kMaxBlock) * stride_);
    for (int i0 = band; i0 < order_; i0 += block) {
      for (int j0 = band; j0 < end && j0 <= i0; j0 += block) {
        fill_block(rows.data(), lower_.data(), stride_, order_, j0 - band, i0,
                   j0 / kMaxLanes * kMaxLanes,
                   [&](int j, int i, double sum) { return finish(j + band, i, sum); });
      }
    }
    for (int j = band; j < end; ++j) {
      std::copy_n(rows.data() + (j - band) * stride_, order_, out + j * out_stride);
    }
    checkpoint(std::int64_t{order_} * order_ * (end - band));
  });
}

void Cholesky::forward(std::span<double> v) const {
  for (int i = 0; i < order_; ++i) {
    // Separate sums, which the compiler may vectorise without reordering anything.
    double sums[8] = {};
    const double* const entries = row(i);
    int k = 0;
    for (; k + 8 <= i; k += 8) {
      for (int lane = 0; lane < 8; ++lane) sums[lane] += entries[k + lane] * v[k + lane];
    }
    double sum =
        ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
    for (; k < i; ++k) sum += entries[k] * v[k];
    v[i] = (v[i] - sum) * reciprocals_[i];
  }
}

void Cholesky::backward(std::span<double> v) const {
  for (int i = order_ - 1; i >= 0; --i) {
    const double solved = v[i] *= reciprocals_[i];
    const double* const entries = row(i);
    for (int k = 0; k < i; ++k) v[k] -= solved * entries[k];
  }
}

}  // namespace gramian
