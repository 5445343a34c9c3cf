#include "gramian/input/excerpt.hpp"

#include <cstring>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/matrix.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/input/computed.hpp"

namespace gramian {
namespace {

// For the commonest column: one piece of 8-byte values with no mask.
void copy_words(Strided from, std::span<const std::int64_t> listed, std::byte* out) {
  constexpr std::size_t kAhead = 32;  // Rows. The processor cannot foresee listed ones.
  for (std::size_t i = 0; i < listed.size(); ++i) {
    __builtin_prefetch(from.data + listed[std::min(i + kAhead, listed.size() - 1)] * from.stride);
    std::memcpy(out + 8 * i, from.data + listed[i] * from.stride, 8);
  }
}

// Points the column at a copy of the listed rows, and returns that: the values, then the mask.
std::vector<std::byte> copy_rows(Column& column, std::span<const std::int64_t> listed) {
  const std::int64_t rows = std::ssize(listed);
  checkpoint(100 * rows);
  const int size = column.type == Type::bit           ? 1
                   : column.type == Type::wide        ? sizeof(Wide)
                   : column.type == Type::long_double ? sizeof(long double)
                                                      : element_size(column.type);
  std::vector<std::byte> copy(rows * (size + 1));
  std::byte* const mask = copy.data() + rows * size;
  bool any_missing = false;
  const Segment* segment = column.segments.begin();
  if (size == 8 && column.segments.size() == 1 && !segment->mask.data) {
    copy_words(segment->values, listed, copy.data());
    column.segments = {{0, rows, {copy.data(), size}, {}}};
    return copy;
  }
  for (std::int64_t i = 0; i < rows; ++i) {
    const std::int64_t row = listed[i];
    if (row < segment->begin || row >= segment->end) segment = column.segment_at(row);
    const Strided at = segment->values.skip(row - segment->begin);
    if (column.type == Type::bit) {
      copy[i] = std::byte{at.bit(0)};
    } else {
      std::memcpy(&copy[i * size], at.data, size);
    }
    double unused;
    if (segment->mask.data && apply_mask(segment->part(row, row + 1), &unused)) {
      mask[i] = std::byte{1};
      any_missing = true;
    }
  }
  if (column.type == Type::bit) column.type = Type::u8;
  column.segments = {{0, rows, {copy.data(), size}, any_missing ? Strided{mask, 1} : Strided{}}};
  return copy;
}

// The same for all the columns that are computed together with the first of these.
std::vector<std::byte> compute_rows(std::span<Column*> columns,
                                    std::span<const std::int64_t> listed) {
  const Computed source = columns[0]->computed;
  std::vector<Column*> together;
  std::ranges::copy_if(columns, std::back_inserter(together), [&](const Column* column) {
    return column->computed.columns == source.columns &&
           column->computed.first_row == source.first_row;
  });
  const std::size_t column_bytes = listed.size() * sizeof(double);
  std::vector<std::byte> copy(together.size() * column_bytes);
  const auto reader = source.columns->reader(1);
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const Tile& tile = reader->load(source.first_row + listed[i], 1);
    for (std::size_t j = 0; j < together.size(); ++j) {
      std::memcpy(&copy[j * column_bytes + i * sizeof(double)],
                  tile.column(1 + together[j]->computed.index), sizeof(double));
    }
  }
  for (std::size_t j = 0; j < together.size(); ++j) {
    const Strided values{copy.data() + j * column_bytes, sizeof(double)};
    *together[j] = {Type::f64, false, {1}, {{0, std::ssize(listed), values, {}}}};
  }
  return copy;
}

}  // namespace

Excerpt::Excerpt(const Data& whole, std::span<const std::int64_t> listed, int threads)
    : Data(whole) {
  rows = std::ssize(listed);
  std::vector<Column*> columns;
  for (Column& column : x) columns.push_back(&column);
  for (Column& column : y) columns.push_back(&column);
  if (weights) columns.push_back(&*weights);
  const auto is_stored = [](const Column* column) { return !column->computed.columns; };
  const auto computed = std::ranges::stable_partition(columns, is_stored);
  storage_.resize(columns.size());
  for (auto next = computed.begin(); next != columns.end(); ++next) {
    if (is_stored(*next)) continue;
    storage_[next - columns.begin()] = compute_rows({next, columns.end()}, listed);
  }
  columns.erase(computed.begin(), computed.end());
  // Neighbouring columns may share cache lines, so each task takes several.
  constexpr std::int64_t kTogether = 8;
  const std::int64_t count = std::ssize(columns), tasks = ceil_div(count, kTogether);
  parallel_for(tasks, plan_threads(threads, tasks, 2.0 * count * rows),
               [&](int, std::int64_t task) {
                 for (auto j = task * kTogether; j < std::min((task + 1) * kTogether, count); ++j)
                   storage_[j] = copy_rows(*columns[j], listed);
               });
}

}  // namespace gramian
