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
using Triangle = std::vector<Wide>;

std::size_t cell(std::size_t row, std::size_t column) { return row * (row + 1) / 2 + column; }

// Elements [begin, end) of an array. Each must be 0 or of a size from `least` to `most`.
void read_range(const Column& array, std::int64_t begin, std::int64_t end, double least,
                double most, std::vector<double>& out) {
  if (end - begin > 1 << 24) throw Unusual{};
  out.resize(end - begin);
  load_kernels().column(array.type, false, array.segments[0].values.skip(begin),
                        static_cast<int>(out.size()), {}, 1, out.data());
  bool usual = true;
  for (const double value : out) {
    const double size = std::abs(value);
    usual &= (size == 0) | ((size >= least) & (size <= most));
  }
  if (!usual) throw Unusual{};
}

// Where the rows [begin, end] start.
void read_starts(const CsrArrays& x, std::int64_t begin, std::int64_t end,
                 std::vector<double>& starts) {
  read_range(x.starts, begin, end + 1, 1, static_cast<double>(x.entries), starts);
  if (starts[0] < 0 || !std::ranges::is_sorted(starts)) throw Unusual{};
}

// The mean number of products in a row.
double mean_products(const CsrArrays& x, const Data& rest) {
  std::vector<double> starts;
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
  RowAdder(const CsrArrays& x, const Shifts& shifts, int targets)
      : x_(x),
        shifts_(shifts),
        slots_(x.columns),
        places_(x.columns + targets + 1),
        row_(places_.size()) {
    for (int slot = 0; const auto& [column, shift] : shifts)
      places_[slots_[column] = slot++] = column;
  }

  // `tile` is a careful one of the weights and targets, from row `first`.
  void add(const Tile& tile, std::int64_t first, Triangle& sums) {
    read_starts(x_, first, first + tile.rows, starts_);
    const auto begin = static_cast<std::int64_t>(starts_[0]);
    const auto end = static_cast<std::int64_t>(starts_.back());
    read_range(x_.indices, begin, end, 1, x_.columns - 1, indices_);
    // In these ranges values convert exactly, and no product overflows or underflows.
    read_range(x_.values, begin, end, 1e-60, x_.values.type <= Type::f32 ? 1e60 : 0x1p52, values_);
    const auto add_row = sparse_kernels().add_row;
    for (int i = 0; i < tile.rows; ++i) {
      const Wide root = tile.wide_column(0)[i];
      const int terms = gather(static_cast<int>(starts_[i] - starts_[0]),
                               static_cast<int>(starts_[i + 1] - starts_[0]));
      if (root.hi == 0) continue;
      if (root.hi < 1e-50 || root.hi > 1e50) throw Unusual{};
      for (int k = 0; k < tile.columns; ++k) {
        places_[terms + k] = x_.columns + k;
        row_[terms + k] = k + 1 < tile.columns ? tile.wide_column(1 + k)[i] : root;
      }
      const int count = terms + tile.columns;
      add_row(places_.data(), row_.data(), count, root.hi == 1 && root.lo == 0 ? 0 : terms, root,
              sums.data());
      if (count > 64) checkpoint(std::int64_t{8} * count * count);
    }
    checkpoint(256 * (end - begin));
  }

 private:
  // Lists the shifted columns and then the other entries, with duplicates summed. A column's slot
  // counts only if it leads back to that column, so none needs clearing.
  int gather(int begin, int end) {
    int count = static_cast<int>(shifts_.size());
    std::fill_n(row_.begin(), count, Wide{});
    for (int e = begin; e < end; ++e) {
      const auto column = static_cast<int>(indices_[e]);
      if (column < 0) throw Unusual{};
      int& slot = slots_[column];
      if (slot < count && places_[slot] == column) {
        row_[slot].hi += values_[e];
      } else {
        places_[slot = count++] = column;
        row_[slot] = {values_[e]};
      }
    }
    for (std::size_t k = 0; k < shifts_.size(); ++k)
      row_[k] = exact_sum(row_[k].hi, -shifts_[k].second);
    return count;
  }

  const CsrArrays& x_;
  const Shifts& shifts_;
  std::vector<std::int32_t> slots_, places_;
  std::vector<Wide> row_;
  std::vector<double> starts_, indices_, values_;
};

Triangle sum_rows(const CsrArrays& x, const Data& rest, const Shifts& shifts, WideIn target_shifts,
                  double row_cost, int threads) {
  const std::size_t size = cell(x.columns + rest.targets() + 1, 0);
  const Chunks chunks(rest.rows, row_cost, 5000 + 4.0 * size);
  Triangle total;
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Triangle sums(size);
        RowAdder adder(x, shifts, rest.targets());
        TileReader reader(rest, kBlockRows, Precision::careful);
        reader.set_shifts(target_shifts);
        reader.for_each_tile(
            chunks.begin(chunk), chunks.end(chunk),
            [&](const Tile& tile, std::int64_t first) { adder.add(tile, first, sums); });
        return sums;
      },
      [&](Triangle&& part) {
        if (total.empty()) return void(total = std::move(part));
        for (std::size_t i = 0; i < size; ++i) total[i] += part[i];
      });
  return total;
}

// With s the sums of the shifted values: mean = shift + s / W, cross = products - s s' / W.
// Leaves the shifts out of the means.
void centre(const Triangle& sums, Moments& moments) {
  const int count = moments.variables();
  moments.weight = sums.back();
  for (int i = 0; i < count; ++i) {
    const Wide sum = sums[cell(count, i)];
    moments.mean.set(i, sum / moments.weight);
    const WideOut row = moments.cross.row(i);
    for (int j = 0; j <= i; ++j) row.set(j, sums[cell(i, j)]);
    add_scaled(row, -sum, moments.mean.begin(), i + 1);
    if (row[i].hi < 0) row.set(i, {});
    checkpoint(20 * i);
  }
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
    const Triangle sums = sum_rows(x, rest, shifts, targets.mean.begin(), row_cost, threads);
    centre(sums, moments);
    // No value is nearer to the mean than the nearest double is, so one shift is enough.
    for (int j = 0; j < x.columns && round == 0; ++j) {
      if (sums[cell(j, j)].hi > 6 * moments.cross(j, j).hi)
        shifts.emplace_back(j, moments.mean[j].hi);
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
  if (rest.rows == 0 || x.columns < 1) return {};
  try {
    return sum_moments(x, rest, threads);
  } catch (const Unusual&) {
    return {};
  }
}

}  // namespace gramian
