#include "gramian/moments/few_rows.hpp"

#include <cstring>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/linalg/root_kernels.hpp"

namespace gramian {
namespace {

// With their low words, this many values stay in the second-level cache.
constexpr int kValuesAtOnce = 1 << 14;

bool fits_doubles(const Column& column) {
  return column.loadable() && column.type != Type::i64 && column.type != Type::u64;
}

// Variables [first, end) with the same weights. The targets count as terms, and no row is dropped.
Data some_variables(const Data& data, int first, int end) {
  Data part{data.rows, {}, {}, data.weights, {}, false};
  part.x.reserve(end - first);
  for (int j = first; j < end; ++j) part.x.push_back(*data.source(j));
  return part;
}

void copy_padded(const Tile& tile, int column, WideOut to) {
  constexpr std::size_t kBytes = kMaxLanes * sizeof(double);
  static constexpr double kZeros[kMaxLanes]{};
  for (int i = 0; i < tile.padded_rows; i += kMaxLanes) {
    std::memcpy(to.hi + i, tile.column(column) + i, kBytes);
    std::memcpy(to.lo + i, tile.low ? tile.wide_column(column).lo + i : kZeros, kBytes);
  }
}

// The rows' weights, as a reader found them.
struct Weights {
  Tally tally;
  WideArray roots;
};

// Copies the variables exactly, less `shifts`, into `root` from column `first`.
Weights copy_variables(const Data& data, Root& root, int first, WideOut shifts) {
  const int count = data.variables();
  const bool plain =
      std::ranges::all_of(data.x, fits_doubles) && std::ranges::all_of(data.y, fits_doubles);
  const int rows = std::clamp(round_up(2 * kValuesAtOnce / count, kMaxLanes), 3 * kMaxLanes, 256);
  TileReader reader(data, rows, plain && !data.weights ? Precision::fast : Precision::careful);
  // Times must be shifted before they are scaled.
  if (!plain) reader.shift_to_sample(0, data.rows);
  for (int j = 0; j < count; ++j) shifts.set(j, reader.shifts()[j]);
  Weights weights{{}, WideArray(root.stride())};
  for (std::int64_t row = 0; row < data.rows; row += rows) {
    const Tile& tile = reader.load_unweighted(row, reader.rows_from(row, data.rows));
    weights.tally += tile.tally;
    copy_padded(tile, 0, weights.roots.begin() + row);
    for (int j = 0; j < count; ++j) copy_padded(tile, 1 + j, root.column(first + j) + row);
  }
  return weights;
}

// Fills in the columns of a root, and their means and sums of squares.
class RootBuilder {
 public:
  explicit RootBuilder(const Data& data)
      : data_(data),
        count_(data.variables()),
        root_(static_cast<int>(data.rows), count_ + 1),
        shifts_(count_),
        means_(count_),
        squares_(count_),
        block_(std::max(32, round_up(kValuesAtOnce / root_.stride(), kMaxLanes))) {}

  std::optional<Moments> build(int requested) {
    const int blocks = ceil_div(count_, block_);
    const int threads = plan_threads(requested, blocks, 1.5 * root_.stride() * count_);
    if (blocks > 1) {
      if (const auto weights = read_by_blocks(blocks, threads)) return finish(*weights);
    }
    const Weights weights = copy_variables(data_, root_, 0, shifts_.begin());
    parallel_for(blocks, threads, [&](int, std::int64_t block) { centre(block, weights); });
    return finish(weights);
  }

 private:
  // Centres each block of columns while it is in the cache. Nothing at a missing or bad value,
  // which concerns whole rows.
  std::optional<Weights> read_by_blocks(int blocks, int threads) {
    std::optional<Weights> found;
    try {
      parallel_for(blocks, threads, [&](int, std::int64_t block) {
        const int first = static_cast<int>(block) * block_;
        const Data part = some_variables(data_, first, std::min(first + block_, count_));
        Weights weights = copy_variables(part, root_, first, shifts_.begin() + first);
        centre(block, weights);
        if (block == 0) found = std::move(weights);
      });
    } catch (const BadValue&) {
      return {};
    }
    return found;
  }

  void centre(std::int64_t block, const Weights& weights) {
    const int first = static_cast<int>(block) * block_, length = root_.stride();
    const WideIn roots = weights.roots.begin();
    const auto heaviest = std::max_element(roots.hi, roots.hi + length) - roots.hi;
    root_kernels().centre(root_.column(first), std::min(block_, count_ - first), length, roots,
                          data_.weights.has_value(), dot(roots, roots, length),
                          static_cast<int>(heaviest), means_.begin() + first,
                          squares_.begin() + first);
    checkpoint(std::int64_t{50} * block_ * length);
  }

  std::optional<Moments> finish(const Weights& weights) {
    if (weights.tally.rows == 0) return {};
    const WideIn roots = weights.roots.begin();
    for (int i = 0; i < root_.stride(); ++i) root_.column(count_).set(i, roots[i]);
    const Wide weight = dot(roots, roots, root_.stride());
    for (int j = 0; j < count_; ++j) {
      // Very unequal weights can put a reader's shift this far from the mean.
      if (shifts_[j].hi != 0 && weight.hi * square(means_[j].hi) > 1e4 * squares_[j].hi) return {};
    }
    add_scaled(means_.begin(), Wide{1}, shifts_.begin(), count_);
    Moments moments;
    moments.terms = data_.terms();
    moments.targets = data_.targets();
    moments.rows = weights.tally.rows;
    moments.dropped = weights.tally.dropped;
    moments.uneven = weights.tally.uneven;
    moments.weight = weight;
    moments.log_weight = weights.tally.log_weight;
    moments.careful = true;
    moments.mean = std::move(means_);
    moments.rounding.resize(count_);
    for (int j = 0; j < count_; ++j) moments.rounding[j] = data_.source(j)->rounding();
    moments.cross = Symmetric(std::move(root_), std::move(squares_),
                              Moments::packing(moments.terms, moments.targets));
    return moments;
  }

  const Data& data_;
  const int count_;
  Root root_;
  WideArray shifts_, means_, squares_;
  const int block_;  // Columns that are centred together.
};

}  // namespace

std::optional<Moments> keep_rows(const Data& data, int threads) {
  if (data.rows == 0) return {};
  return RootBuilder(data).build(threads);
}

}  // namespace gramian
