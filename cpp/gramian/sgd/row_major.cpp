#include "gramian/sgd/row_major.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/sgd/kernels.hpp"

namespace gramian::sgd {

std::optional<RowMajor> RowMajor::of(const Data& data) {
  constexpr int kLeastWidth = 3 * kMaxLanes;
  if (data.terms() < kLeastWidth || data.basis ||
      !std::ranges::all_of(data.x, &Column::plain_floats)) {
    return {};
  }
  const auto values = [&](int j) { return data.x[j].segments[0].values; };
  const auto gap = [&](int j) {
    return reinterpret_cast<std::intptr_t>(values(j).data) -
           reinterpret_cast<std::intptr_t>(values(j - 1).data);
  };
  if (std::abs(gap(1)) > 64) return {};
  for (int j = 1; j < data.terms(); ++j) {
    if (gap(j) != gap(1) || values(j).stride != values(0).stride ||
        data.x[j].type != data.x[0].type)
      return {};
  }
  return RowMajor(data, gap(1));
}

RowMajor::RowMajor(const Data& data, std::ptrdiff_t step)
    : rest_{data.rows, {}, data.y, data.weights, {}, data.drop_missing},
      x_{data.x[0].segments[0].values, step, data.x[0].type == Type::f32, data.terms(), {}} {}

// Each call of a kernel is a millisecond or so at most, to leave room for Ctrl-C.
int RowMajor::tile_rows() const {
  return std::clamp((1 << 20) / x_.width / kMaxLanes * kMaxLanes, kMaxLanes, 256);
}

Slab RowMajor::slab(WideIn shifts, std::int64_t first) const {
  checkpoint(std::int64_t{tile_rows()} * x_.width);
  return {x_.values.skip(first), x_.step, x_.single, x_.width, shifts};
}

std::optional<Survey> RowMajor::survey(WideIn shifts, Range rows) const {
  const int width = x_.width;
  Survey survey(width + 1);
  Vector sums = zeros(width), squares = sums, peaks = sums, entries = sums;
  TileReader rest(rest_, tile_rows());
  rest.set_shifts(shifts + width);
  for (std::int64_t first = rows.begin; first < rows.end; first += rest.capacity()) {
    const Tile& tile = rest.load(first, rest.rows_from(first, rows.end));
    survey.tally += tile.tally;
    sgd_kernels().survey(tile, &survey.sums[width]);
    row_major_kernels().survey(slab(shifts, first), tile,
                               {sums.data(), squares.data(), peaks.data(), entries.data()});
    if (!entry_kernels().all_finite(squares.data(), width)) return {};
  }
  for (int j = 0; j < width; ++j) survey.sums[j] = {sums[j], squares[j], peaks[j], entries[j]};
  return survey;
}

RowMajor::Reader::Reader(const RowMajor& rows, const Centre& centre)
    : rows_(rows), shifts_(centre.columns), rest_(rows.rest_, rows.tile_rows()) {
  rest_.set_shifts({&centre.y.hi, &centre.y.lo});
}

Tally RowMajor::Reader::add(Range rows, const Vector& coef, bool with_y, Slope& out) {
  Tally tally;
  rest_.for_each_tile(rows.begin, rows.end, [&](const Tile& tile, std::int64_t first) {
    out.loss += row_major_kernels().slope(rows_.slab(shifts_, first), tile, coef.data(), with_y,
                                          out.gradient.data());
    tally += tile.tally;
  });
  return tally;
}

}  // namespace gramian::sgd
