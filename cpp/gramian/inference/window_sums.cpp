#include "gramian/inference/window_sums.hpp"

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

constexpr int kBlock = 256;

}  // namespace

WindowSummer::WindowSummer(int width, int lags)
    : width_(width),
      lags_(lags),
      capacity_(std::ptrdiff_t{lags} + round_up(std::max(lags, 1), kBlock)),
      stride_(((ceil_div(capacity_, kMaxLanes) + 1) | 1) * kMaxLanes),
      products_(width, product_kernels().fast) {
  merged_ = Matrix(width, width);
  if (lags == 0) return;
  rows_.resize(stride_ * width);
  totals_.resize(stride_ * width);
  spans_.resize(stride_);
}

void WindowSummer::make_room() {
  if (held_ == capacity_) flush();
}

void WindowSummer::push(const double* values, std::ptrdiff_t step) {
  make_room();
  for (int j = 0; j < width_; ++j) column(rows_, j)[held_] = values[j * step];
  ++held_;
}

void WindowSummer::add_row(const Tile& scores, int row, double copies) {
  const double* const values = scores.values + row;
  const double window = lags_ + 1.0;
  for (int k = 0; k < std::min(copies, window); ++k) push(values, scores.stride);
  if (copies <= window) return;
  // Each further copy adds a window that holds nothing else.
  const double factor = (copies - window) * square(window);
  for (int i = 0; i < width_; ++i) {
    const double scaled = factor * values[i * scores.stride];
    for (int j = 0; j <= i; ++j) merged_[i][j] += scaled * values[j * scores.stride];
  }
  checkpoint(std::int64_t{width_} * width_);
}

void WindowSummer::add_tile(const Tile& scores) {
  if (lags_ == 0) return products_.add(scores);
  for (std::ptrdiff_t first = 0; first < scores.rows;) {
    make_room();
    const std::ptrdiff_t count = std::min(scores.rows - first, capacity_ - held_);
    for (int j = 0; j < width_; ++j) {
      std::copy_n(scores.column(j) + first, count, column(rows_, j) + held_);
    }
    held_ += count;
    first += count;
  }
}

// Every window that straddles the join ends in the newcomer's head, and none fits inside that.
void WindowSummer::add_sums(const WindowSums& sums) {
  if (sums.products.rows() != width_ || sums.products.columns() != width_ ||
      sums.head.columns() != width_ || sums.tail.columns() != width_ ||
      sums.head.rows() != sums.tail.rows() || sums.head.rows() > lags_) {
    throw std::invalid_argument("window sums of another shape");
  }
  for (int i = 0; i < width_; ++i) {
    for (int j = 0; j <= i; ++j) merged_[i][j] += sums.products[i][j];
    checkpoint(4 * i);
  }
  for (int i = 0; i < sums.head.rows(); ++i) push(sums.head[i], 1);
  if (sums.head.rows() < lags_) return;
  flush();
  held_ = 0;
  for (int i = 0; i < lags_; ++i) push(sums.tail[i], 1);
}

void WindowSummer::add_zeros(int rows) {
  const double zero = 0;
  for (int i = 0; i < rows; ++i) push(&zero, 0);
}

Matrix WindowSummer::held_rows(std::ptrdiff_t count) const {
  Matrix copy(static_cast<int>(count), width_);
  for (int i = 0; i < count; ++i) {
    for (int j = 0; j < width_; ++j) copy[i][j] = rows_[j * stride_ + i];
  }
  return copy;
}

// Sums the whole windows among the rows held, and keeps the last L rows. A total is put together
// from spans of 1, 2, 4, ... rows: a running difference would never recover from one large score.
void WindowSummer::flush() {
  if (!has_head_) head_ = held_rows(std::min<std::ptrdiff_t>(held_, lags_));
  has_head_ = head_.rows() == lags_;
  const std::ptrdiff_t windows = held_ - lags_;
  if (windows <= 0) return;
  const auto add = inference_kernels().add;
  const std::ptrdiff_t padded = round_up(windows, kMaxLanes), length = lags_ + std::ptrdiff_t{1};
  for (int j = 0; j < width_; ++j) {
    double *const values = column(rows_, j), *const total = column(totals_, j);
    const double* spans = values;
    std::fill_n(total, padded, 0.0);
    for (std::ptrdiff_t span = 1; span <= length; span *= 2) {
      if (length & span) add(total, spans + (length & (span - 1)), padded, total);
      if (2 * span > length) break;
      add(spans, spans + span, held_ - 2 * span + 1, spans_.data());
      spans = spans_.data();
    }
    std::fill(total + windows, total + padded, 0.0);
    std::copy(values + windows, values + held_, values);
    checkpoint(8 * held_);
  }
  held_ = lags_;
  for (std::ptrdiff_t first = 0; first < padded; first += kBlock) {
    const auto rows = static_cast<int>(std::min<std::ptrdiff_t>(kBlock, padded - first));
    products_.add({totals_.data() + first, nullptr, stride_, width_, rows, rows, {}});
  }
}

WindowSums WindowSummer::finish() {
  flush();
  WideArray row(width_);
  for (int i = 0; i < width_; ++i) {
    products_.read_row(i, row.begin());
    for (int j = 0; j <= i; ++j) merged_[j][i] = merged_[i][j] += row[j].hi;
    checkpoint(40 * i);
  }
  return {std::move(merged_), std::move(head_), held_rows(held_)};
}

}  // namespace gramian
