#include "gramian/streams/row_buffer.hpp"

namespace gramian {
namespace {

// 2^63 such rows still sum to less than Moments::kLargest.
constexpr double kLargestValue = 1e100, kLargestWeight = 1e60;
// From this many rows on, copying a narrow chunk costs more than summing it by itself.
constexpr int kShortRows = 128;

// With fewer rows than this the fast kernel's sums are too near singular to be kept.
int rows_for_fast_kernel(int variables) { return 2 * variables; }

Column view(Type type, const void* first, std::ptrdiff_t stride, std::int64_t rows) {
  return {type, false, {1}, {{0, rows, {static_cast<const std::byte*>(first), stride}, {}}}};
}

}  // namespace

RowBuffer::RowBuffer(int terms, int targets, bool drop_missing)
    : terms_(terms), targets_(targets), drop_missing_(drop_missing), rounding_(variables()) {
  constexpr int kDoubles = 1 << 15;  // 256 KiB stays in the second-level cache.
  capacity_ = std::max(std::min(kDoubles / variables(), 2048), rows_for_fast_kernel(variables()));
}

// Returns the first of `count` rows past the end, with their low words zero.
double* RowBuffer::make_room(std::int64_t count, bool with_lows) {
  const std::ptrdiff_t used = rows_ * stride(), needed = used + count * stride();
  if (std::ssize(values_) < needed) values_.resize(needed);
  if (with_lows || !lows_.empty()) {
    lows_.resize(values_.size());
    std::fill(lows_.begin() + used, lows_.begin() + needed, 0.0);
  }
  return values_.data() + used;
}

bool RowBuffer::is_usable(const double* row) const {
  return row[variables()] > 0 &&
         std::none_of(row, row + variables(), [](double value) { return std::isnan(value); });
}

// Takes in the `count` rows past the end, if they are all harmless.
bool RowBuffer::admit(std::int64_t count) {
  const int width = variables();
  std::int64_t usable = 0;
  for (std::int64_t i = rows_; i < rows_ + count; ++i) {
    const double* row = &values_[i * stride()];
    const double weight = row[width];
    bool plain = weight > 0 && weight <= kLargestWeight;
    for (int j = 0; j < width; ++j) plain &= std::abs(row[j]) <= kLargestValue;
    usable += plain;
    if (plain) continue;
    if (weight < 0 || weight > kLargestWeight) return false;
    for (int j = 0; j <= width; ++j) {
      if (std::abs(row[j]) > kLargestValue) return false;
      if (std::isnan(row[j]) && !drop_missing_ && weight != 0) return false;
    }
  }
  rows_ += count;
  usable_ += usable;
  return true;
}

bool RowBuffer::append(const Row& row) {
  const int width = variables();
  double* const out = make_room(1, row.lows);
  std::copy_n(row.values, width, out);
  out[width] = row.weight;
  if (row.lows) std::copy_n(row.lows, width, &lows_[rows_ * stride()]);
  if (!admit(1)) return false;
  for (int j = 0; j < width; ++j) rounding_[j] = std::max(rounding_[j], row.rounding[j]);
  return true;
}

bool RowBuffer::append(const Data& chunk) {
  if (chunk.terms() != terms_ || chunk.targets() != targets_ || chunk.basis) return false;
  if (chunk.rows >= std::max(kShortRows, rows_for_fast_kernel(variables()))) return false;
  double* const out = make_room(chunk.rows, false);
  const std::ptrdiff_t step = stride();
  WideArray scratch(chunk.rows);
  const WideOut exact = scratch.begin();
  for (int j = 0; j <= variables(); ++j) {
    const Column* column = j < variables() ? chunk.source(j)
                           : chunk.weights ? &*chunk.weights
                                           : nullptr;
    if (!column) {
      for (std::int64_t i = 0; i < chunk.rows; ++i) out[i * step + j] = 1;
      continue;
    }
    // In two words, a long double that is small enough to underflow would pass for an integer.
    if (column->type == Type::long_double) return false;
    column->for_each_segment(0, chunk.rows, [&](const Segment& segment) {
      column->read_exactly(segment, exact.hi + segment.begin, exact.lo + segment.begin);
      apply_mask(segment, exact.hi + segment.begin);
    });
    const Wide scale = column->scale;
    for (std::int64_t i = 0; i < chunk.rows; ++i) {
      const Wide value = scale.hi == 1 ? exact[i] : exact[i] * scale;
      out[i * step + j] = value.hi;
      if (value.lo == 0) continue;
      lows_.resize(values_.size());
      lows_[(rows_ + i) * step + j] = value.lo;
    }
  }
  if (!admit(chunk.rows)) return false;
  for (int j = 0; j < variables(); ++j) {
    rounding_[j] = std::max(rounding_[j], chunk.source(j)->rounding());
  }
  return true;
}

void RowBuffer::remove_first(std::int64_t count) {
  for (std::vector<double>* words : {&values_, &lows_}) {
    if (words->empty() || count == 0) continue;
    std::copy(words->begin() + count * stride(), words->begin() + rows_ * stride(), words->begin());
  }
  rows_ -= count;
  usable_ = 0;
  for (std::int64_t i = 0; i < rows_; ++i) usable_ += is_usable(&values_[i * stride()]);
}

Summary RowBuffer::summarise(double halflife, int threads) const {
  const std::ptrdiff_t step = stride();
  const auto any_differs = [&](const std::vector<double>& words, int j, double usual) {
    for (std::int64_t i = 0; i < rows_ && !words.empty(); ++i) {
      if (words[i * step + j] != usual) return true;
    }
    return false;
  };
  const auto doubles = [&](int j) { return view(Type::f64, &values_[j], 8 * step, rows_); };
  Data data;
  data.rows = rows_;
  data.drop_missing = drop_missing_;
  if (any_differs(values_, variables(), 1)) data.weights = doubles(variables());
  std::vector<std::vector<Wide>> pairs(variables());
  for (int j = 0; j < variables(); ++j) {
    std::vector<Column>& columns = j < terms_ ? data.x : data.y;
    if (!any_differs(lows_, j, 0)) {
      columns.push_back(doubles(j));
      continue;
    }
    for (std::int64_t i = 0; i < rows_; ++i) {
      const double value = values_[i * step + j];
      pairs[j].push_back({value, std::isnan(value) ? 0 : lows_[i * step + j]});
    }
    columns.push_back(view(Type::wide, pairs[j].data(), sizeof(Wide), rows_));
  }
  Summary summary = gramian::summarise(data, halflife, threads);
  summary.moments.rounding = rounding_;
  return summary;
}

}  // namespace gramian
