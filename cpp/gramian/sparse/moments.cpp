// All sums are in double-double. They are taken about 0, which leaves the matrix sparse, and then
// centred. That cancels only for a column with an entry in nearly every row, if it lies far from 0.
// Such a column costs little to fill in, so the sums are then taken again with it shifted.
#include "gramian/sparse/moments.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

constexpr int kBlockRows = 256;

struct Unusual {};

// The packed sums of products of [terms | targets | 1].
using Triangle = Array<Wide>;

std::size_t cell(std::size_t row, std::size_t column) { return row * (row + 1) / 2 + column; }

// The last chunk's sums stay apart, to be added on every thread as they are centred.
struct Sums {
  Triangle earlier, last;

  void add(Triangle next) {
    if (earlier.empty()) {
      earlier = std::move(last);
    } else {
      for (std::size_t i = 0; i < last.size(); ++i) earlier[i] += last[i];
    }
    last = std::move(next);
  }

  Wide operator()(int row, int column) const {
    const std::size_t at = cell(row, column);
    return earlier.empty() ? last[at] : earlier[at] + last[at];
  }
};

// The mean number of products in a row.
double mean_products(const SparseData& x) {
  double sum = 0;
  for (std::int64_t i = 0; i < x.rest.rows; ++i) {
    const double entries = static_cast<double>(x.starts[i + 1]) - static_cast<double>(x.starts[i]);
    sum += square(entries + x.rest.targets() + 1.5) / 2;
    if (i % 4096 == 0) checkpoint(1 << 15);
  }
  return sum / static_cast<double>(x.rest.rows);
}

// Columns that are filled in, and what is subtracted from each.
using Filled = std::vector<std::pair<int, double>>;

// One thread's means of adding rows to a triangle.
class RowAdder {
 public:
  RowAdder(const SparseData& x, const Filled& filled, Triangle& sums)
      : no_targets_{x.rest.rows, {}, {}, {}, {}},
        x_{no_targets_, x.columns, x.starts, x.indices, x.values, x.entries},
        reader_(x_, nullptr, {.missing = false}),
        filled_(filled),
        slots_(x.columns, -1),
        places_(x.columns + x.rest.targets() + 1 + kMaxLanes),
        row_(std::ssize(places_)),
        pending_{sums.data()} {
    for (int slot = 0; slot < std::ssize(filled); ++slot) {
      slots_[filled[slot].first] = slot;
      places_[slot] = filled[slot].first;
    }
  }

  // `tile` is a careful one of the weights and targets, from row `first`.
  void add(const Tile& tile, std::int64_t first) {
    const SparseKernels& kernels = sparse_kernels();
    const WideOut row = row_.begin();
    for (int i = 0; i < tile.rows; ++i) {
      const Wide root = tile.wide_column(0)[i];
      const int terms = gather(reader_.at(first + i, first + tile.rows), row);
      if (root.hi == 0) continue;
      if (root.hi < 1e-50 || root.hi > 1e50) throw Unusual{};
      for (int k = 0; k < tile.columns; ++k) {
        places_[terms + k] = x_.columns + k;
        row.set(terms + k, k + 1 < tile.columns ? tile.wide_column(1 + k)[i] : root);
      }
      const int unweighted = root.hi == 1 && root.lo == 0 ? 0 : terms;
      kernels.add_row(places_.data(), row, terms + tile.columns, unweighted, root, pending_);
    }
    kernels.flush(pending_);
  }

 private:
  // Lists the filled columns and then the other entries. Returns their number.
  int gather(const SparseRow& entries, WideOut row) {
    // In this range values convert exactly, and no product overflows or underflows.
    const double least = 1e-60, most = x_.values.type <= Type::f32 ? 1e60 : 0x1p52;
    int count = static_cast<int>(filled_.size());
    for (int k = 0; k < count; ++k) row.set(k, {-filled_[k].second});
    for (int e = 0; e < entries.size; ++e) {
      const int column = entries.indices[e];
      const double value = entries.values[e], size = std::abs(value);
      if (!(size <= most) || (size < least && size > 0)) throw Unusual{};
      if (const int slot = slots_[column]; slot >= 0) {
        row.set(slot, exact_sum(value, -filled_[slot].second));
      } else {
        places_[count] = column;
        row.set(count++, {value});
      }
    }
    return count;
  }

  const Data no_targets_;  // The caller reads those, in double-double.
  const SparseData x_;
  SparseReader reader_;
  const Filled& filled_;
  std::vector<int> slots_;  // Each column's place among the filled ones, or -1.
  std::vector<double> places_;
  WideArray row_;
  PendingProducts pending_;
};

Sums sum_rows(const SparseData& x, const Filled& shifts, WideIn target_shifts, double row_cost,
              int threads) {
  const Data& rest = x.rest;
  const std::size_t size = cell(x.columns + rest.targets() + 1, 0);
  const Chunks chunks(rest.rows, row_cost, 5000 + 1.0 * size);
  Sums total;
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Triangle sums(size);
        RowAdder adder(x, shifts, sums);
        TileReader reader(rest, kBlockRows, Precision::careful);
        reader.set_shifts(target_shifts);
        reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk),
                             [&](const Tile& tile, std::int64_t first) { adder.add(tile, first); });
        return sums;
      },
      [&](Triangle&& part) { total.add(std::move(part)); });
  return total;
}

// With s the sums of the shifted values: mean = shift + s / W, cross = products - s s' / W.
// Leaves the shifts out of the means.
void centre(const Sums& sums, Moments& moments, int threads) {
  const int count = moments.variables();
  moments.weight = sums(count, count);
  for (int i = 0; i < count; ++i) moments.mean.set(i, sums(count, i) / moments.weight);
  for_each_index(count, count, threads, [&](int i) {
    moments.cross.fill_row(i, [&](int j) { return sums(i, j); });
    moments.cross.add_to_row(i, -sums(count, i), moments.mean.begin());
    if (moments.cross(i, i).hi < 0) moments.cross.set(i, i, {});
    checkpoint(20 * i);
  });
}

Moments sum_moments(const SparseData& x, int threads) {
  const Data& rest = x.rest;
  const double row_cost = 10 + mean_products(x);
  if (row_cost > 10 + x.columns + square(x.columns) / 90) throw Unusual{};
  const Moments targets = accumulate_roughly(rest, threads);
  if (targets.rows == 0) throw Unusual{};
  Moments moments(x.columns, targets.targets);
  moments.rows = targets.rows;
  moments.dropped = targets.dropped;
  moments.uneven = targets.uneven;
  moments.log_weight = targets.log_weight;
  moments.careful = true;

  Filled shifts;
  for (int round = 0; round < 2; ++round) {
    const Sums sums = sum_rows(x, shifts, targets.mean.begin(), row_cost, threads);
    centre(sums, moments, threads);
    // No value is nearer to the mean than the nearest double is, so one shift is enough.
    for (int j = 0; j < x.columns && round == 0; ++j) {
      if (sums(j, j).hi > 6 * moments.cross(j, j).hi) shifts.emplace_back(j, moments.mean[j].hi);
    }
    if (shifts.empty()) break;
  }
  for (const auto& [j, shift] : shifts) moments.mean.set(j, Wide{shift} + moments.mean[j]);
  std::fill_n(moments.rounding.begin(), x.columns, x.values.rounding());
  for (int y = 0; y < targets.targets; ++y) {
    const int j = x.columns + y;
    if (targets.cross(y, y).hi == Moments::kUnderflow) throw Unusual{};
    moments.mean.set(j, targets.mean[y] + moments.mean[j]);
    moments.rounding[j] = targets.rounding[y];
  }
  return moments;
}

}  // namespace

std::optional<Moments> accumulate_sparse(const SparseData& x, int threads) {
  if (!x.values.plain() || x.rest.rows == 0 || x.rest.targets() == 0) return {};
  if (x.columns < 1 || x.columns > Moments::kMaxColumns) return {};
  try {
    return sum_moments(x, threads);
  } catch (const Unusual&) {
    return {};
  }
}

}  // namespace gramian
