#include "gramian/moments/few_rows.hpp"

#include "gramian/input/tile_reader.hpp"

namespace gramian {

std::optional<Moments> keep_rows(const Data& data) {
  const int count = data.variables();
  TileReader reader(data, 4 * kMaxLanes, Precision::careful);
  if (!reader.shift_to_sample(0, data.rows)) return {};
  Root root(static_cast<int>(data.rows), count + 1);
  Tally tally;
  reader.for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
    for (int j = 0; j <= count; ++j) {
      const WideOut from = tile.wide_column(j < count ? 1 + j : 0), to = root.column(j) + first;
      std::copy_n(from.hi, tile.rows, to.hi);
      std::copy_n(from.lo, tile.rows, to.lo);
    }
    tally += tile.tally;
  });

  const WideIn roots = root.column(count);
  Moments moments;
  moments.terms = data.terms();
  moments.targets = data.targets();
  moments.rows = tally.rows;
  moments.dropped = tally.dropped;
  moments.weight = dot(roots, roots, root.stride());
  moments.log_weight = tally.log_weight;
  moments.careful = true;
  moments.mean = WideArray(count);
  std::vector<double> offsets(count);
  for (int j = 0; j < count; ++j) {
    const Wide offset = dot(roots, root.column(j), root.stride()) / moments.weight;
    add_scaled(root.column(j), -offset, roots, root.stride());
    offsets[j] = offset.hi;
    moments.mean.set(j, reader.shifts()[j] + offset);
    moments.rounding.push_back(data.source(j)->rounding());
  }
  moments.cross = Symmetric(count, std::move(root));
  for (int j = 0; j < count; ++j) {
    // Very unequal weights can put the shift this far from the mean.
    if (moments.weight.hi * square(offsets[j]) > 1e4 * moments.cross.diagonal(j).hi) return {};
  }
  return moments;
}

}  // namespace gramian
