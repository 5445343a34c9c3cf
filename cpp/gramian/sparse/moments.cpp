// All sums are in double-double. They are taken about 0, which leaves the matrix sparse, and then
// centred. That cancels only for a column with an entry in nearly every row, if it lies far from 0.
// Such a column costs little to fill in, so the sums are then taken again with it shifted.
#include "gramian/sparse/moments.hpp"

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/accumulate.hpp"
#include "gramian/parallel/interrupt.hpp"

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

  Wide operator()(int row, int column) const {
    const std::size_t at = cell(row, column);
    return earlier.empty() ? last[at] : earlier[at] + last[at];
  }
};

// Elements [begin, end) of an array.
void read_range(const Column& array, std::int64_t begin, std::int64_t end, Array<double>& out) {
  if (end - begin > 1 << 24) throw Unusual{};
  out.resize(end - begin);
  load_kernels().column(array.type, false, array.segments[0].values.skip(begin),
                        static_cast<int>(out.size()), {}, 1, out.data());
}

// Where the rows [begin, end] start.
void read_starts(const CsrArrays& x, std::int64_t begin, std::int64_t end, Array<double>& starts) {
  read_range(x.starts, begin, end + 1, starts);
  const bool within = starts[0] >= 0 && starts.back() <= static_cast<double>(x.entries);
  if (!within || !std::ranges::is_sorted(starts)) throw Unusual{};
}

// The mean number of products in a row.
double mean_products(const CsrArrays& x, const Data& rest) {
  Array<double> starts;
  double sum = 0;
  for (std::int64_t first = 0; first < rest.rows; first += 4096) {
    read_starts(x, first, std::min(first + 4096, rest.rows), starts);
    for (std::size_t i = 1; i < starts.size(); ++i) {
      sum += square(starts[i] - starts[i - 1] + rest.targets() + 1.5) / 2;
    }
    checkpoint(1 << 15);
  }
  return sum / static_cast<double>(rest.rows);
}

using Shifts = std::vector<std::pair<int, double>>;  // Columns, and what is subtracted from each.

// One thread's means of adding rows to a triangle.
class RowAdder {
 public:
  RowAdder(const CsrArrays& x, const Shifts& shifts, int targets, Triangle& sums)
      : x_(x),
        shifts_(shifts),
        slots_(x.columns),
        places_(x.columns + targets + 1 + kMaxLanes),
        row_(std::ssize(places_)),
        pending_{sums.data()} {
    for (int slot = 0; const auto& [column, shift] : shifts) {
      slots_[column] = {kEveryRow, slot};
      places_[slot++] = column;
    }
  }

  // `tile` is a careful one of the weights and targets, from row `first`.
  void add(const Tile& tile, std::int64_t first) {
    read_starts(x_, first, first + tile.rows, starts_);
    const auto begin = static_cast<std::int64_t>(starts_[0]);
    const auto end = static_cast<std::int64_t>(starts_.back());
    read_range(x_.indices, begin, end, indices_);
    read_range(x_.values, begin, end, values_);
    const SparseKernels& kernels = sparse_kernels();
    const WideOut row = row_.begin();
    for (int i = 0; i < tile.rows; ++i) {
      const Wide root = tile.wide_column(0)[i];
      const int terms = gather(static_cast<int>(starts_[i] - starts_[0]),
                               static_cast<int>(starts_[i + 1] - starts_[0]), row);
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
    checkpoint(16 * (end - begin));
  }

 private:
  // A column's place in the list of the last row that had it.
  struct Slot {
    std::int64_t row = 0;
    int index = 0;
  };
  static constexpr std::int64_t kEveryRow = INT64_MAX;

  // Lists the shifted columns and then the other entries, with duplicates summed.
  int gather(int begin, int end, WideOut row) {
    // In this range values convert exactly, and no product overflows or underflows.
    const double least = 1e-60, most = x_.values.type <= Type::f32 ? 1e60 : 0x1p52;
    const double columns = x_.columns;
    const std::int64_t number = ++rows_;
    int count = static_cast<int>(shifts_.size());
    for (int k = 0; k < count; ++k) row.hi[k] = 0;
    for (int e = begin; e < end; ++e) {
      const double column = indices_[e], value = values_[e], size = std::abs(value);
      if (column < 0 || column >= columns || !(size <= most) || (size < least && size > 0))
        throw Unusual{};
      Slot& slot = slots_[static_cast<int>(column)];
      if (slot.row >= number) {
        row.hi[slot.index] += value;
      } else {
        slot = {number, count};
        places_[count] = column;
        row.set(count++, {value});
      }
    }
    for (int k = 0; k < std::ssize(shifts_); ++k)
      row.set(k, exact_sum(row.hi[k], -shifts_[k].second));
    return count;
  }

  const CsrArrays& x_;
  const Shifts& shifts_;
  std::int64_t rows_ = 0;
  std::vector<Slot> slots_;
  std::vector<double> places_;
  WideArray row_;
  Array<double> starts_, indices_, values_;
  PendingProducts pending_;
};

Sums sum_rows(const CsrArrays& x, const Data& rest, const Shifts& shifts, WideIn target_shifts,
              double row_cost, int threads) {
  const std::size_t size = cell(x.columns + rest.targets() + 1, 0);
  const Chunks chunks(rest.rows, row_cost, 5000 + 1.0 * size);
  Sums total;
  std::int64_t left = chunks.count();
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Triangle sums(size);
        RowAdder adder(x, shifts, rest.targets(), sums);
        TileReader reader(rest, kBlockRows, Precision::careful);
        reader.set_shifts(target_shifts);
        reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk),
                             [&](const Tile& tile, std::int64_t first) { adder.add(tile, first); });
        return sums;
      },
      [&](Triangle&& part) {
        if (--left == 0) return void(total.last = std::move(part));
        if (total.earlier.empty()) return void(total.earlier = std::move(part));
        for (std::size_t i = 0; i < size; ++i) total.earlier[i] += part[i];
      });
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

Moments sum_moments(const CsrArrays& x, const Data& rest, int threads) {
  const double row_cost = 10 + mean_products(x, rest);
  if (row_cost > 10 + x.columns + square(x.columns) / 90) throw Unusual{};
  const Moments targets = accumulate_roughly(rest, threads);
  if (targets.rows == 0) throw Unusual{};
  Moments moments(x.columns, targets.targets);
  moments.rows = targets.rows;
  moments.dropped = targets.dropped;
  moments.log_weight = targets.log_weight;
  moments.careful = true;

  Shifts shifts;
  for (int round = 0; round < 2; ++round) {
    const Sums sums = sum_rows(x, rest, shifts, targets.mean.begin(), row_cost, threads);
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

std::optional<Moments> accumulate_sparse(const CsrArrays& x, const Data& rest, int threads) {
  const auto integers = [](const Column& array) { return array.plain() && array.type > Type::f32; };
  if (!integers(x.starts) || !integers(x.indices) || !x.values.plain()) return {};
  if (rest.rows == 0 || rest.targets() == 0 || x.columns < 1) return {};
  try {
    return sum_moments(x, rest, threads);
  } catch (const Unusual&) {
    return {};
  }
}

}  // namespace gramian
