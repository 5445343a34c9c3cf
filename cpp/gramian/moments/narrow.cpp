#include "gramian/moments/narrow.hpp"

#include "gramian/base/interrupt.hpp"

namespace gramian {

std::optional<NarrowSums> NarrowSums::of(const Data& data, const Decorrelation& decorrelation) {
  const int count = data.variables();
  if (data.basis || count < 2 || count > NarrowRows::kMaxVariables) return {};
  NarrowSums sums;
  NarrowRows& rows = sums.rows_;
  rows.variables = count;
  if (data.terms() > 1 && data.targets() == 1 && adjacent_columns(data.x) == data.terms()) {
    rows.row_stride = data.x[0].segments[0].values.stride;
  }
  bool suits = true;
  const auto take = [&](const Column& column, bool side_by_side) -> NarrowRows::Packed {
    suits &= column.plain_floats();
    if (!suits) return {};
    const Segment& all = column.segments[0];
    suits = side_by_side || all.values.stride == column.native_size();
    return {all.values.data, column.type == Type::f32};
  };
  for (int j = 0; j < count; ++j) {
    rows.columns[j] = take(*data.source(j), rows.row_stride != 0 && j < data.terms());
  }
  if (data.weights) rows.weights = take(*data.weights, false);
  if (!suits) return {};
  rows.decorrelated = !decorrelation.empty();
  for (const Substitution& child : decorrelation.substitutions) {
    rows.substitutions[child.variable] = child;
    for (const auto& [parent, slope] : decorrelation.parents_of(child))
      rows.slopes[child.variable][parent] = slope;
  }
  return sums;
}

std::int64_t NarrowSums::sum(std::int64_t begin, std::int64_t end, WideIn shifts, Tally& tally,
                             double& largest_row) {
  checkpoint(8 * (end - begin));
  std::ranges::fill(hi_, 0);
  std::ranges::fill(lo_, 0);
  return narrow_kernels().sum(rows_, begin, end, shifts, {hi_, lo_}, tally, largest_row);
}

void NarrowSums::add_row(int row, WideOut out) const {
  const int first = row * (row + 1) / 2;
  for (int j = 0; j <= row; ++j) out.set(j, out[j] + exact_sum(hi_[first + j], lo_[first + j]));
}

}  // namespace gramian
