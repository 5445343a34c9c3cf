#include "gramian/sparse/reader.hpp"

#include <bit>
#include <climits>
#include <string>

#include "gramian/base/interrupt.hpp"

namespace gramian {
namespace {

[[noreturn]] void refuse(const std::string& fault) {
  throw std::invalid_argument("X is a malformed sparse matrix: " + fault);
}

}  // namespace

void refuse_row(std::int64_t row) {
  refuse("indptr is out of order or out of range at row " + std::to_string(row));
}

void copy_indices(const SparseData& data, std::int64_t start, int count, std::int32_t* out) {
  const auto [from, wide] = data.indices;
  if (!entry_kernels().copy_indices(from + start * (wide ? 8 : 4), wide, count, data.columns,
                                    out)) {
    refuse("a column index is negative, or not below " + std::to_string(data.columns));
  }
}

SparseReader::SparseReader(const SparseData& data, const ColumnShifts* shifts, Oddities sought)
    : data_(data), sought_(sought), rest_(data.rest, kBlockRows) {
  if (!shifts) return;
  shifts_ = shifts->columns;
  rest_.set_shifts({&shifts->y.hi, &shifts->y.lo});
}

void SparseReader::load(std::int64_t first, std::int64_t until) {
  const std::int64_t start = load_bounds(first, until);
  checkpoint(8 * std::int64_t{begin_[rows_]});
  aim_streams(first + rows_ < until ? first + rows_ : expected_);
  const Tile& tile = rest_.load_unweighted(first, rows_);
  dropped_ += tile.tally.dropped;
  for (int i = 0; i < rows_; ++i) weights_[i] = square(tile.column(0)[i]);
  y_ = data_.rest.targets() > 0 ? tile.column(1) : nullptr;

  indices_.resize(std::max(indices_.size(), std::size_t(begin_[rows_]) + kAhead));
  copy_indices(data_, start, begin_[rows_], indices_.data());

  const bool shifts = !shifts_.empty(), merges = (sought_.duplicates || shifts) && !is_sorted();
  if (!merges && !shifts && borrow_values(start)) return;
  const bool finite = load_values(start) || !sought_.missing;
  if (finite && !merges && !shifts) return;
  for (int i = 0; i < rows_; ++i) {
    if (!finite) drop_if_missing(i);
    if (weights_[i] == 0) continue;
    if (merges) merge_duplicates(i);
    shift_row(i, !merges);
  }
  origin_ += begin_[rows_];
}

// Returns the number of the block's first entry.
std::int64_t SparseReader::load_bounds(std::int64_t first, std::int64_t until) {
  constexpr std::int64_t kEnoughEntries = 1 << 14;
  const int most = rest_.rows_from(first, until);
  const Indices starts = data_.starts;
  const std::int64_t start = starts[first];
  const std::int64_t limit =
      start < 0 ? -1 : start + std::min<std::int64_t>(data_.entries - start, INT_MAX);
  int rows = 0;
  begin_[0] = 0;
  for (std::int64_t previous = start; rows < most && previous - start < kEnoughEntries; ++rows) {
    const std::int64_t end = starts[first + rows + 1];
    if (start < 0 || end < previous || end > limit) refuse_row(first + rows);
    begin_[rows + 1] = end_[rows] = static_cast<int>(end - start);
    previous = end;
  }
  first_ = first;
  rows_ = rows;
  return start;
}

// The block that starts at `row` is taken to be as large as this one.
void SparseReader::aim_streams(std::int64_t row) {
  const auto start = static_cast<std::uintptr_t>(data_.starts[row]);
  const auto stream = [&](const std::byte* array, std::uintptr_t bytes) {
    return Stream{reinterpret_cast<std::uintptr_t>(array) + start * bytes,
                  ceil_div(begin_[rows_] * bytes, rows_)};
  };
  const std::uintptr_t size = data_.starts.wide ? 8 : 4;
  Stream{reinterpret_cast<std::uintptr_t>(data_.starts.data) + row * size, (rows_ + 16) * size}
      .prefetch(0);
  const Strided& values = data_.values.segments[0].values;
  upcoming_[0] = stream(data_.indices.data, data_.indices.wide ? 8 : 4);
  upcoming_[1] = stream(values.data, std::clamp<std::ptrdiff_t>(values.stride, 0, 16));
}

// Whether the indices ascend within each row.
bool SparseReader::is_sorted() const {
  int descents = entry_kernels().count_descents(indices_.data(), begin_[rows_]);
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
  return !sought_.missing || entry_kernels().all_finite(block_values_, begin_[rows_]);
}

// True if they are known to be finite.
bool SparseReader::load_values(std::int64_t start) {
  const int count = begin_[rows_];
  if (std::ssize(values_) < count) values_.resize(count);
  block_values_ = values_.data();
  const Column& column = data_.values;
  const Segment segment = column.segments[0].part(start, start + count);
  const int size = column.native_size();
  if (size == 0 || (!shifts_.empty() && size == 8 && column.type != Type::f64)) {
    low_words_.resize(values_.size());
    column.read_exactly(segment, values_.data(), low_words_.data());
    return false;
  }
  return load_kernels().column(column.type, column.swapped, segment.values, count, {}, 1,
                               values_.data());
}

void SparseReader::drop_if_missing(int i) {
  for (int k = begin_[i]; k < end_[i]; ++k) {
    if (std::isfinite(values_[k])) continue;
    using Fault = BadValue::Fault;
    const bool missing = std::isnan(values_[k]);
    if (!missing || (weights_[i] > 0 && !data_.rest.drop_missing)) {
      throw BadValue(missing ? Fault::missing : Fault::infinite, BadValue::Role::x, indices_[k],
                     first_ + i);
    }
    found_.missing = true;
    dropped_ += weights_[i] > 0;
    weights_[i] = 0;
  }
}

// The slot of this column in the row that starts at `begin`, or else a free one.
GRAMIAN_INLINE std::int64_t& SparseReader::slot_of(int column, int begin) {
  for (std::uint64_t hash = column * 0x9e3779b97f4a7c15 >> 32;; ++hash) {
    std::int64_t& slot = slots_[hash & (slots_.size() - 1)];
    if (slot < origin_ + begin || indices_[slot - origin_] == column) return slot;
  }
}

void SparseReader::merge_duplicates(int i) {
  const int begin = begin_[i], size = end_[i] - begin;
  // In a short row, a collision costs more than a larger table.
  const std::size_t room = 2048 + 2 * std::size_t(size);
  if (slots_.size() < room) slots_.resize(std::bit_ceil(room));
  int end = begin;
  for (int k = begin; k < begin + size; ++k) {
    std::int64_t& slot = slot_of(indices_[k], begin);
    if (const std::int64_t place = slot - origin_; place < begin) {
      slot = origin_ + end;
      if (!low_words_.empty()) low_words_[end] = low_words_[k];
      values_[end] = values_[k];
      indices_[end++] = indices_[k];
    } else if (low_words_.empty()) {
      values_[place] += values_[k];
    } else {
      const WideOut exact{values_.data(), low_words_.data()};
      exact.set(place, exact[place] + exact[k]);
    }
  }
  found_.duplicates |= end < end_[i];
  end_[i] = end;
}

// A row that is not sorted has just been through merge_duplicates.
void SparseReader::shift_row(int i, bool sorted) {
  const int begin = begin_[i], end = end_[i];
  std::int64_t k = begin;
  for (const auto& [j, shift] : shifts_) {
    if (!sorted) k = slot_of(j, begin) - origin_;
    while (sorted && k < end && indices_[k] < j) ++k;
    if (k < begin || k >= end) continue;  // Another thread has written to the matrix.
    const double low = low_words_.empty() ? 0 : low_words_[k];
    values_[k] = (values_[k] - shift.hi) + (low - shift.lo);
  }
}

void refuse_faults(const SparseData& data) {
  SparseReader reader(data, nullptr, {.duplicates = false});
  reader.for_each_row({0, data.rest.rows}, [](const SparseRow&, std::int64_t) {});
}

std::vector<int> full_columns(const SparseData& data) {
  SparseReader reader(data, nullptr, {.duplicates = false});
  std::vector<int> full, present, both;
  bool any = false;
  for (std::int64_t i = 0; i < data.rest.rows && !(any && full.empty()); ++i) {
    const SparseRow row = reader.at(i, std::min(2 * i + 2, data.rest.rows));
    if (row.weight == 0) continue;
    const std::int32_t *const begin = row.indices, *const end = begin + row.size;
    if (any && full.size() <= 16) {
      std::erase_if(full, [&](int j) { return std::count(begin, end, j) == 0; });
      continue;
    }
    present.assign(begin, end);
    if (!std::ranges::is_sorted(present)) std::ranges::sort(present);
    both.clear();
    if (any) {
      std::ranges::set_intersection(full, present, std::back_inserter(both));
    } else {
      std::ranges::unique_copy(present, std::back_inserter(both));
    }
    full.swap(both);
    any = true;
  }
  return full;
}

}  // namespace gramian
