#include "gramian/moments/levels.hpp"

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/accumulate.hpp"
#include "gramian/numeric/products.hpp"

namespace gramian {
namespace {

// Of the columns [1 | variables - their means], weighted.
struct Sums {
  Symmetric products;
  WideArray by_level;  // A row of sums for each level.
};

// Rows of sums are padded to whole vectors.
int row_length(int columns) { return static_cast<int>(round_up(columns, kMaxLanes)); }

// `rows` has room for the tile's transpose.
void add_by_level(const Tile& tile, const std::int16_t* codes, int levels, WideOut rows,
                  WideOut sums) {
  const std::ptrdiff_t length = row_length(tile.columns);
  for (int j = 0; j < tile.columns; ++j) {
    const WideIn column = tile.wide_column(j);
    for (int i = 0; i < tile.rows; ++i) rows.set(i * length + j, column[i]);
  }
  const auto add = wide_kernels().add_scaled;
  for (int i = 0; i < tile.rows; ++i) {
    const WideIn row = rows + i * length;
    if (row.hi[0] == 0) continue;
    if (codes[i] < 0 || codes[i] >= levels) throw std::out_of_range("no such level");
    add(sums + codes[i] * length, row[0], row, length);
  }
}

// The variation within levels is a difference of these sums, so all of them are careful ones.
Sums sum_rows(const Data& data, WideIn means, const std::int16_t* codes, int levels, int threads) {
  const int columns = 1 + data.variables();
  const std::ptrdiff_t length = row_length(columns);
  const ProductKernel& kernel = product_kernels().careful;
  const auto zero = [&] { return Sums{Symmetric(columns), WideArray(levels * length)}; };
  const double pairs = square(columns) / 2;
  const Chunks chunks(data.rows, 2.5 * columns + pairs / 11, 5000 + 4 * pairs + levels * columns);
  Sums total = zero();
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Sums sums = zero();
        ProductSums products(columns, kernel);
        TileReader reader(data, 16 * kernel.lanes, Precision::careful);
        WideArray rows(reader.capacity() * length);
        reader.set_shifts(means);
        const auto add = [&](const Tile& tile, std::int64_t first) {
          products.add(tile);
          add_by_level(tile, codes + first, levels, rows.begin(), sums.by_level.begin());
        };
        reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk), add);
        for (int j = 0; j < columns; ++j) products.read_row(j, sums.products.row(j));
        return sums;
      },
      [&](const Sums& part) {
        const WideArray& products = part.products.packed();
        add_scaled(total.products.packed().begin(), Wide{1}, products.begin(), products.size());
        add_scaled(total.by_level.begin(), Wide{1}, part.by_level.begin(), part.by_level.size());
      });
  return total;
}

}  // namespace

// With s the sums of the shifted variables and dummies, cross = products - s s' / W. A dummy's
// products with the variables are its level's sums, and with itself its level's weight.
Moments accumulate_with_levels(const Data& data, std::span<const std::int16_t> codes, int levels,
                               int threads) {
  if (std::ssize(codes) != data.rows) throw std::invalid_argument("need a code for each row");
  const Moments rough = accumulate_roughly(data, threads);
  Moments moments(rough.terms + levels, rough.targets);
  moments.dropped = rough.dropped;
  if (rough.rows == 0) return moments;
  moments.rows = rough.rows;
  moments.log_weight = rough.log_weight;
  moments.careful = true;

  const Sums sums = sum_rows(data, rough.mean.begin(), codes.data(), levels, threads);
  const auto place = [&](int j) { return j < rough.terms ? j : j + levels; };
  WideArray totals(moments.variables());
  for (int level = 0; level < levels; ++level) {
    const WideIn row =
        sums.by_level.begin() + std::ptrdiff_t{level} * row_length(1 + rough.variables());
    const int dummy = rough.terms + level;
    moments.weight += row[0];
    totals.set(dummy, row[0]);
    moments.cross.set(dummy, dummy, row[0]);
    moments.rounding[dummy] = Column{Type::u8, false, Wide{1}, {}}.rounding();
    for (int j = 0; j < rough.variables(); ++j) {
      moments.cross.set(dummy, place(j), row[1 + j]);
      totals.set(place(j), totals[place(j)] + row[1 + j]);
    }
  }
  for (int j = 0; j < rough.variables(); ++j) {
    for (int k = 0; k <= j; ++k) moments.cross.set(place(j), place(k), sums.products(1 + j, 1 + k));
    moments.rounding[place(j)] = rough.rounding[j];
  }
  for (int j = 0; j < moments.variables(); ++j) moments.mean.set(j, totals[j] / moments.weight);
  moments.cross.add_outer(Wide{-1}, totals.begin(), moments.mean.begin());
  for (int j = 0; j < moments.variables(); ++j) {
    if (moments.cross(j, j).hi < 0) moments.cross.set(j, j, {});
  }
  for (int j = 0; j < rough.variables(); ++j) {
    const int k = place(j);
    moments.mean.set(k, rough.mean[j] + moments.mean[k]);
    if (rough.cross(j, j).hi == Moments::kUnderflow) moments.cross.set(k, k, rough.cross(j, j));
  }
  return moments;
}

}  // namespace gramian
