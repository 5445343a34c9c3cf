#include "gramian/predict/direct.hpp"

#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/matrix.hpp"

namespace gramian {

std::optional<DirectCombination> DirectCombination::of(const Data& data) {
  if (data.basis || data.variables() == 0) return {};
  DirectCombination combination(data.drop_missing);
  for (std::span<const Column> columns : {std::span(data.x), std::span(data.y)}) {
    if (!std::ranges::all_of(columns, &Column::plain_floats)) return {};
    while (!columns.empty()) {
      const Column& first = columns[0];
      const int width = adjacent_columns(columns);
      if (!combination.append(first.type, first.segments[0].values, width, first.native_size())) {
        return {};
      }
      columns = columns.subspan(width);
    }
  }
  return combination;
}

bool DirectCombination::append(Type type, Strided first, int width, std::ptrdiff_t gap) {
  const bool single = type == Type::f32;
  const int size = single ? 4 : 8, listed = static_cast<int>(columns_.size());
  const bool side_by_side = width > 1 && gap == size;
  if (type > Type::f32 || width == 0 || !(side_by_side || first.stride == size)) return false;
  DirectRun* const last = runs_.empty() ? nullptr : &runs_.back();
  if (last && !side_by_side && !last->side_by_side && last->single == single) {
    last->width += width;
  } else {
    runs_.push_back({single, side_by_side, variables(), width, first.stride, listed});
  }
  const int more = side_by_side ? 1 : width;
  columns_.resize(listed + more);
  for (int j = 0; j < more; ++j) columns_[listed + j] = first.data + j * gap;
  return true;
}

// Whether the row has a missing value that may be passed over, and no infinity.
bool DirectCombination::is_dropped(std::int64_t row) const {
  bool missing = false, infinite = false;
  for (const DirectRun& run : runs_) {
    const std::byte* const* const starts = &columns_[run.first_start];
    for (int j = 0; j < run.width; ++j) {
      const std::byte* const at = run.start(starts, j) + row * run.row_stride;
      const double value = run.single ? read<float>(at) : read<double>(at);
      missing |= std::isnan(value);
      infinite |= std::isinf(value);
    }
  }
  return drop_missing_ && missing && !infinite;
}

std::int64_t DirectCombination::write(std::int64_t begin, std::int64_t end, const double* slopes,
                                      WideIn shifts, Wide level, double* out) const {
  constexpr int kMaxRows = 4040;  // Not a power of two, at which streams would share cache sets.
  alignas(64) double sums[kMaxRows];
  int faults[DirectKernels::kMaxFaults];
  const DirectKernels& kernels = direct_kernels();
  // No double is nearer to a shift than its high word. So the low word's effect is no larger than
  // the whole effect in any row, and may be rounded by itself.
  level.lo -= std::transform_reduce(slopes, slopes + variables(), shifts.lo, 0.0);
  while (begin < end) {
    const std::int64_t left = end - begin;
    const auto count = static_cast<int>(
        left <= kMaxRows ? left : round_up(ceil_div(left, ceil_div(left, kMaxRows)), kMaxLanes));
    for (const DirectRun& run : runs_) {
      const DirectTerms terms{&columns_[run.first_start], slopes + run.first,
                              shifts.hi + run.first};
      kernels.add(run, terms, begin, count, sums);
      checkpoint(std::int64_t{8} * count * run.width);
    }
    const int found = kernels.finish(sums, count, level, out + begin, faults);
    if (found == DirectKernels::kMaxFaults ||
        !std::all_of(faults, faults + found, [&](int i) { return is_dropped(begin + i); })) {
      break;
    }
    begin += count;
  }
  return begin;
}

}  // namespace gramian
