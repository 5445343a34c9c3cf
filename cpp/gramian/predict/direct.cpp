#include "gramian/predict/direct.hpp"

#include "gramian/parallel/interrupt.hpp"

namespace gramian {

std::optional<DirectCombination> DirectCombination::of(const Data& data) {
  if (data.basis) return {};
  DirectCombination combination;
  int variable = 0;
  for (std::span<const Column> columns : {std::span(data.x), std::span(data.y)}) {
    if (!std::ranges::all_of(columns, &Column::plain_floats)) return {};
    while (!columns.empty()) {
      const int width = adjacent_columns(columns);
      const Strided values = columns[0].segments[0].values;
      if (width == 1 && values.stride != columns[0].native_size()) return {};
      combination.runs_.push_back({values, columns[0].type == Type::f32, variable, width});
      variable += width;
      columns = columns.subspan(width);
    }
  }
  return combination;
}

bool DirectCombination::write(std::int64_t first, int count, const double* slopes, WideIn shifts,
                              Wide level, double* out) const {
  alignas(64) double sums[kMaxRows];
  std::fill_n(sums, count, 0.0);
  const DirectKernels& kernels = direct_kernels();
  for (const Run& run : runs_) {
    kernels.add(run.single, run.values.skip(first), count, run.width, slopes + run.first,
                shifts + run.first, sums);
    checkpoint(std::int64_t{8} * count * run.width);
  }
  return kernels.finish(sums, count, level, out);
}

}  // namespace gramian
