#include "gramian/predict/direct.hpp"

#include "gramian/parallel/interrupt.hpp"

namespace gramian {

std::optional<DirectCombination> DirectCombination::of(const Data& data) {
  DirectCombination combination;
  if (data.basis || data.variables() == 0) return {};
  if (!combination.take(data.x, 0) || !combination.take(data.y, data.terms())) return {};
  return combination;
}

bool DirectCombination::take(std::span<const Column> columns, int variable) {
  if (!std::ranges::all_of(columns, [](const Column& c) { return c.plain_floats(); })) return false;
  while (!columns.empty()) {
    const int width = adjacent_columns(columns);
    const Strided values = columns[0].segments[0].values;
    const bool single = columns[0].type == Type::f32;
    if (width == 1 ? values.stride != (single ? 4 : 8) : values.stride == 0) return false;
    DirectRun* const last = runs_.empty() ? nullptr : &runs_.back();
    if (width == 1 && last && last->row_stride == 0 && last->single == single &&
        last->width < DirectRun::kMaxPacked) {
      last->columns[last->width++] = values.data;
    } else {
      runs_.push_back({single, variable, width, width > 1 ? values.stride : 0, {values.data}});
    }
    variable += width;
    columns = columns.subspan(width);
  }
  return true;
}

std::int64_t DirectCombination::write(std::int64_t begin, std::int64_t end, const double* slopes,
                                      WideIn shifts, Wide level, double* out) const {
  constexpr int kMaxRows = 4040;  // Not a power of two, at which streams would share cache sets.
  alignas(64) double sums[kMaxRows + kMaxLanes];
  const DirectKernels& kernels = direct_kernels();
  while (end - begin >= kMaxLanes) {
    const int count = end - begin < kMaxRows + kMaxLanes ? end - begin : kMaxRows;
    for (const DirectRun& run : runs_) {
      kernels.add(run, begin, count, slopes + run.first, shifts + run.first, run.first == 0, sums);
      checkpoint(std::int64_t{8} * count * run.width);
    }
    if (!kernels.finish(sums, count, level, out + begin)) break;
    begin += count;
  }
  return begin;
}

}  // namespace gramian
