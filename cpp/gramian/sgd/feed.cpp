#include "gramian/sgd/feed.hpp"

#include <climits>

namespace gramian::sgd {
namespace {

constexpr int kEnoughValues = 1 << 15;

// Rounds rows [begin, begin + count) to doubles.
void read_values(const Column& column, std::int64_t begin, std::int64_t count, double* out) {
  constexpr int kStep = 1024;
  const auto read = [&](const Segment& segment) {
    double* const to = out + (segment.begin - begin);
    const auto size = static_cast<int>(segment.end - segment.begin);
    if (column.type < Type::time && column.scale.hi == 1) {
      load_kernels().column(column.type, column.swapped, segment.values, size, {}, 1, to);
    } else {
      double low[kStep];
      column.read_exactly(segment, to, low);
      for (int i = 0; i < size; ++i) to[i] *= column.scale.hi;
    }
    apply_mask(segment, to);
  };
  for (std::int64_t first = begin; first < begin + count; first += kStep) {
    column.for_each_segment(first, std::min(first + kStep, begin + count), read);
  }
}

// A batch is read twice, so it should not straddle two loads.
std::int64_t whole_blocks(std::int64_t rows, std::int64_t each) {
  return rows < each ? rows : rows / each * each;
}

bool is_bare(const Column& column) { return column.plain() && !column.segments[0].mask.data; }

}  // namespace

Feed::Feed(Storage storage, const Order& order)
    : data_(storage.data),
      sparse_(storage.sparse),
      order_(order),
      width_(round_up(data_.terms(), kMaxLanes)),
      // An odd number of cache lines, so that a column's values do not compete for one cache set.
      stride_(width_ | kMaxLanes),
      capacity_(static_cast<int>(std::min<std::int64_t>(
          whole_blocks(std::clamp(kEnoughValues / stride_, kMaxLanes, kMostRows),
                       order.block_rows()),
          data_.rows))),
      values_(zeros(std::size_t(capacity_) * stride_)) {
  for (std::span<const Column> left = data_.x; !left.empty();) {
    const auto alike = [&](const Column& next) {
      return is_bare(next) && next.type == left[0].type;
    };
    const auto near = left.first(std::min<std::size_t>(
        left.size(), std::max(is_bare(left[0]) ? adjacent_columns(left) : 1, kMaxLanes)));
    const std::ptrdiff_t width = std::ranges::find_if_not(near, alike) - near.begin();
    groups_.push_back(left.first(std::max<std::ptrdiff_t>(width, 1)));
    left = left.subspan(groups_.back().size());
  }
}

void Feed::load(std::int64_t position) {
  first_ = position;
  choose_rows();
  if (sparse_) gather_entries();
  checkpoint(8 * (sparse_ ? size_ + starts_[size_] : std::int64_t{size_} * stride_));
  for (const auto columns : groups_) {
    gather(columns, values_.data() + (columns.data() - data_.x.data()), stride_);
  }
  gather(data_.y, y_, 1);
  if (data_.weights) {
    gather({&*data_.weights, 1}, weights_, 1);
  } else {
    std::fill_n(weights_, size_, 1);
  }
  std::fill(weights_ + empty_.begin, weights_ + empty_.end, 0);
  for (int i = 0; data_.drop_missing && i < size_; ++i) {
    const SparseRow one = row(i);
    if (std::isnan(one.y + one.weight) || !entry_kernels().all_finite(one.values, one.size)) {
      weights_[i] = 0;
    }
  }
}

// The last row of the data stands in for those that are not there.
void Feed::choose_rows() {
  const std::int64_t each = order_.block_rows(), block = first_ / each, skip = first_ % each;
  size_ = static_cast<int>(std::min<std::int64_t>(capacity_, order_.size() * each - first_));
  empty_ = {};
  if (each == 1) return order_.first_rows(block, size_, numbers_);
  std::int64_t firsts[kMostRows];
  order_.first_rows(block, static_cast<int>(ceil_div(skip + size_, each)), firsts);
  for (std::int64_t i = 0, k = 0, within = skip; i < size_; ++i) {
    numbers_[i] = std::min(firsts[k] + within, data_.rows - 1);
    if (firsts[k] + within >= data_.rows) empty_ = {empty_.end ? empty_.begin : i, i + 1};
    if (++within == each) ++k, within = 0;
  }
}

void Feed::gather(std::span<const Column> columns, double* out, std::ptrdiff_t stride) const {
  const Column& column = columns[0];
  const int width = static_cast<int>(columns.size());
  if (width > kMaxLanes || (is_bare(column) && adjacent_columns(columns) == width)) {
    return feed_kernels().gather_adjacent(column.type, column.segments[0].values, width, numbers_,
                                          size_, out, stride);
  }
  if (is_bare(column)) {
    Strided each[kMaxLanes];
    for (int j = 0; j < width; ++j) each[j] = columns[j].segments[0].values;
    return feed_kernels().gather(column.type, each, width, numbers_, size_, out, stride);
  }
  double values[kMostRows];
  for (int begin = 0, end = 0; begin < size_; begin = end) {
    while (++end < size_ && numbers_[end] == numbers_[end - 1] + 1) continue;
    read_values(column, numbers_[begin], end - begin, values + begin);
  }
  for (int i = 0; i < size_; ++i) out[i * stride] = values[i];
}

// Duplicates stay apart: a step is linear in the entries.
void Feed::gather_entries() {
  const SparseData& x = *sparse_;
  Range entries[kMostRows];
  for (int i = 0; i < size_; ++i) {
    const auto [begin, end] = entries[i] = {x.starts[numbers_[i]], x.starts[numbers_[i] + 1]};
    if (begin < 0 || end < begin || end > x.entries) refuse_row(numbers_[i]);
  }
  const Strided values = x.values.segments[0].values;
  const bool adjacent = is_bare(x.values) && values.stride == x.values.native_size();
  starts_[0] = 0;
  int rows = 0;
  for (; rows < size_ && starts_[rows] < kEnoughValues; ++rows) {
    const auto [begin, end] = entries[rows];
    starts_[rows + 1] = starts_[rows] + (end - begin);
    if (starts_[rows + 1] > INT_MAX) refuse_row(numbers_[rows]);
    // The processor finds the rest of a long row by itself.
    for (std::int64_t k = begin; begin < end && k < std::min(end + 7, begin + 64); k += 8) {
      __builtin_prefetch(values.data + std::min(k, end - 1) * values.stride, 0, 2);
      __builtin_prefetch(x.indices.data + std::min(k, end - 1) * (x.indices.wide ? 8 : 4), 0, 2);
    }
  }
  size_ = rows;
  values_.resize(std::max<std::size_t>(values_.size(), starts_[size_]));
  indices_.resize(values_.size() + SparseReader::kAhead);
  for (int i = 0; i < size_; ++i) {
    const std::int64_t from = entries[i].begin;
    const auto count = static_cast<int>(entries[i].end - from);
    double* const out = values_.data() + starts_[i];
    copy_indices(x, from, count, indices_.data() + starts_[i]);
    if (adjacent) {
      feed_kernels().gather_adjacent(x.values.type, values, count, &from, 1, out, 0);
    } else {
      read_values(x.values, from, count, out);
    }
  }
}

}  // namespace gramian::sgd
