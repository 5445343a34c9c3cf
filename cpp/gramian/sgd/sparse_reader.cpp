#include "gramian/sgd/sparse_reader.hpp"

#include <string>

#include "gramian/parallel/interrupt.hpp"
#include "gramian/sgd/kernels.hpp"

namespace gramian::sgd {
namespace {

[[noreturn]] void refuse(const std::string& fault) {
  throw std::invalid_argument("X is a malformed sparse matrix: " + fault);
}

}  // namespace

int copy_indices(const SparseData& data, std::int64_t start, int count, std::int32_t* out) {
  const Indices from = data.indices;
  const int descents = sgd_kernels().copy_indices(from.data + start * (from.wide ? 8 : 4),
                                                  from.wide, count, data.columns, out);
  if (descents < 0) {
    refuse("a column index is negative, or not below " + std::to_string(data.columns));
  }
  return descents;
}

SplitCentre::SplitCentre(const SparseData& data, const std::vector<int>& full_columns,
                         WideIn centre)
    : targets(centre + data.columns), offset(centre.hi, data.columns) {
  if (full_columns.empty()) return;
  shift = WideArray(data.columns);
  remainder_.assign(offset.begin(), offset.end());
  offset = remainder_;
  for (int j : full_columns) {
    shift.set(j, centre[j]);
    remainder_[j] = 0;
  }
}

SparseReader::SparseReader(const SparseData& data, const SplitCentre* centre)
    : data_(data),
      shift_(centre && centre->shift.size() > 0 ? &centre->shift : nullptr),
      rest_(data.rest, kBlockRows) {
  if (centre) rest_.set_shifts(centre->targets);
}

void SparseReader::load(std::int64_t first, std::int64_t until) {
  const std::int64_t start = load_bounds(first, until);
  checkpoint(8 * std::int64_t{begin_[rows_]});
  const Tile& tile = rest_.load_unweighted(first, rows_);
  dropped_ += tile.tally.dropped;
  for (int i = 0; i < rows_; ++i) weights_[i] = square(tile.column(0)[i]);
  y_ = data_.rest.targets() > 0 ? tile.column(1) : nullptr;
  const bool tidy = load_indices(start) && !shift_;
  if (tidy && borrow_values(start)) return;
  const bool finite = load_values(start);
  block_values_ = values_.data();
  if (tidy && finite) return;
  places_.resize(data_.columns);
  for (int i = 0; i < rows_; ++i) tidy_row(i);
}

// Returns the number of the block's first entry.
std::int64_t SparseReader::load_bounds(std::int64_t first, std::int64_t until) {
  constexpr std::int64_t kEnoughEntries = 1 << 14;
  const int most = rest_.rows_from(first, until);
  const std::int64_t start = data_.starts[first];
  std::int64_t previous = start;
  first_ = first;
  begin_[0] = 0;
  for (rows_ = 0; rows_ < most && previous - start < kEnoughEntries; ++rows_) {
    const std::int64_t end = data_.starts[first + rows_ + 1];
    if (start < 0 || end < previous || end > data_.entries ||
        end - start > std::numeric_limits<int>::max()) {
      refuse("indptr is out of order or out of range at row " + std::to_string(first + rows_));
    }
    begin_[rows_ + 1] = end_[rows_] = static_cast<int>(end - start);
    previous = end;
  }
  next_entry_ = previous;
  return start;
}

// True if they ascend within each row.
bool SparseReader::load_indices(std::int64_t start) {
  const int count = begin_[rows_];
  indices_.resize(std::max(indices_.size(), std::size_t(count) + kAhead));
  int descents = copy_indices(data_, start, count, indices_.data());
  for (int i = 1; i < rows_; ++i) {
    const int k = begin_[i];
    if (k > 0 && k < end_[i]) descents -= indices_[k] <= indices_[k - 1];
  }
  return descents == 0;
}

// True if they are finite, and can be used where they are.
bool SparseReader::borrow_values(std::int64_t start) {
  const Column& column = data_.values;
  const Strided values = column.segments[0].part(start, start + begin_[rows_]).values;
  if (column.type != Type::f64 || column.swapped || values.stride != sizeof(double) ||
      reinterpret_cast<std::uintptr_t>(values.data) % alignof(double) != 0) {
    return false;
  }
  block_values_ = reinterpret_cast<const double*>(values.data);
  return sgd_kernels().all_finite(block_values_, begin_[rows_]);
}

// True if they are known to be finite.
bool SparseReader::load_values(std::int64_t start) {
  const int count = begin_[rows_];
  if (std::ssize(values_) < count) values_.resize(count);
  const Column& column = data_.values;
  const Segment segment = column.segments[0].part(start, start + count);
  const int size = column.native_size();
  if (size == 0 || (shift_ && size == 8 && column.type != Type::f64)) {
    low_words_.resize(values_.size());
    column.read_exactly(segment, values_.data(), low_words_.data());
    return false;
  }
  return load_kernels().column(column.type, column.swapped, segment.values, count, {}, 1,
                               values_.data());
}

// Shifts the entries, sums those of one column, and drops the row if one is missing.
void SparseReader::tidy_row(int i) {
  const int begin = begin_[i];
  int end = begin;
  bool missing = false;
  for (int k = begin; k < end_[i]; ++k) {
    const int j = indices_[k];
    const Wide value{values_[k], low_words_.empty() ? 0 : low_words_[k]};
    if (!std::isfinite(value.hi)) {
      using Fault = BadValue::Fault;
      missing = std::isnan(value.hi);
      if (!missing || (weights_[i] > 0 && !data_.rest.drop_missing)) {
        throw BadValue(missing ? Fault::missing : Fault::infinite, BadValue::Role::x, j,
                       first_ + i);
      }
    }
    if (const int place = places_[j]; place >= begin && place < end && indices_[place] == j) {
      values_[place] += value.hi + value.lo;
      continue;
    }
    const Wide shift = shift_ ? (*shift_)[j] : Wide{};
    values_[end] = (value.hi - shift.hi) + (value.lo - shift.lo);
    indices_[end] = j;
    places_[j] = end++;
  }
  end_[i] = end;
  if (missing && weights_[i] > 0) {
    weights_[i] = 0;
    ++dropped_;
  }
}

std::vector<int> full_columns(const SparseData& data) {
  SparseReader reader(data);
  std::vector<int> full, present;
  bool any = false;
  for (std::int64_t i = 0; i < data.rest.rows && !(any && full.empty()); ++i) {
    const Row row = reader.at(i, data.rest.rows);
    if (row.weight == 0) continue;
    present.assign(row.indices, row.indices + row.size);
    if (!std::ranges::is_sorted(present)) std::ranges::sort(present);
    if (!any) full = present;
    any = true;
    std::erase_if(full, [&](int j) { return !std::ranges::binary_search(present, j); });
  }
  return full;
}

}  // namespace gramian::sgd
