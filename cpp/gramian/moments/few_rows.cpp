#include "gramian/moments/few_rows.hpp"

#include <cstring>

#include "gramian/input/tile_reader.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"

namespace gramian {
namespace {

constexpr int kTileRows = 3 * kMaxLanes, kColumnsInTask = 64;

// Fills `root` with the weighted rows less the shifts that `reader` has.
Tally copy_rows(const Data& data, TileReader& reader, int threads, Root& root) {
  const int count = data.variables();
  std::vector<std::optional<TileReader>> others(threads);
  const auto copy = [&](int worker, std::int64_t task) {
    if (worker > 0 && !others[worker]) {
      others[worker]
          .emplace(data, kTileRows, Precision::careful)
          .set_shifts(reader.shifts().begin());
    }
    const std::int64_t first = task * kTileRows;
    const Tile& tile =
        (worker > 0 ? *others[worker] : reader).load(first, reader.rows_from(first, data.rows));
    for (int j = 0; j <= count; ++j) {
      const WideOut from = tile.wide_column(j < count ? 1 + j : 0), to = root.column(j) + first;
      for (int i = 0; i < tile.padded_rows; i += kMaxLanes) {
        std::memcpy(to.hi + i, from.hi + i, kMaxLanes * sizeof(double));
        std::memcpy(to.lo + i, from.lo + i, kMaxLanes * sizeof(double));
      }
    }
    return tile.tally;
  };
  Tally tally;
  reduce_in_order(ceil_div(data.rows, kTileRows), threads, copy,
                  [&](Tally part) { tally += part; });
  return tally;
}

}  // namespace

std::optional<Moments> keep_rows(const Data& data, int requested) {
  const int count = data.variables(), tasks = ceil_div(count, kColumnsInTask);
  const int threads = plan_threads(requested, tasks, 0.8 * data.rows * count);
  TileReader reader(data, kTileRows, Precision::careful);
  if (!reader.shift_to_sample(0, data.rows)) return {};
  Root root(static_cast<int>(data.rows), count + 1);
  const Tally tally = copy_rows(data, reader, threads, root);

  const WideIn roots = root.column(count);
  const int length = root.stride();
  Moments moments;
  moments.terms = data.terms();
  moments.targets = data.targets();
  moments.rows = tally.rows;
  moments.dropped = tally.dropped;
  moments.weight = dot(roots, roots, length);
  moments.log_weight = tally.log_weight;
  moments.careful = true;
  WideArray offsets(count), squares(count);
  parallel_for(tasks, threads, [&](int, std::int64_t task) {
    const int first = static_cast<int>(task) * kColumnsInTask;
    for (int j = first; j < std::min(first + kColumnsInTask, count); ++j) {
      offsets.set(j, dot(roots, root.column(j), length) / moments.weight);
      add_scaled(root.column(j), -offsets[j], roots, length);
      squares.set(j, dot(root.column(j), root.column(j), length));
    }
    checkpoint(std::int64_t{50} * kColumnsInTask * length);
  });
  moments.mean = reader.shifts();
  for (int j = 0; j < count; ++j) {
    // Very unequal weights can put the shift this far from the mean.
    if (moments.weight.hi * square(offsets[j].hi) > 1e4 * squares[j].hi) return {};
    moments.mean.set(j, moments.mean[j] + offsets[j]);
    moments.rounding.push_back(data.source(j)->rounding());
  }
  moments.cross = Symmetric(std::move(root), std::move(squares));
  return moments;
}

}  // namespace gramian
