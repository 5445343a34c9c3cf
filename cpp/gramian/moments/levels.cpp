#include "gramian/moments/levels.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/linalg/products.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// Of the columns [1 | variables - their shifts], weighted.
struct CategorySums {
  Symmetric products;
  std::vector<WideArray> by_level;  // For each category, each dummy's products with them.
  // For each category and each one before it, the products of every pair of their dummies.
  std::vector<WideArray> by_pair;
};

// Rows of sums are padded to whole vectors.
int row_length(int columns) { return static_cast<int>(round_up(columns, kMaxLanes)); }

// `rows` has room for the tile's transpose.
void add_by_level(const Tile& tile, std::int64_t first, std::span<const Category> categories,
                  WideOut rows, CategorySums& sums) {
  const std::ptrdiff_t length = row_length(tile.columns);
  for (int j = 0; j < tile.columns; ++j) {
    const WideIn column = tile.wide_column(j);
    for (int i = 0; i < tile.rows; ++i) rows.set(i * length + j, column[i]);
  }
  const auto add = wide_kernels().add_scaled;
  const WideIn roots = tile.wide_column(0);
  auto pair = sums.by_pair.begin();
  for (std::size_t a = 0; a < categories.size(); ++a) {
    const auto codes = categories[a].codes.subspan(first);
    const WideOut by_level = sums.by_level[a].begin();
    const WideIn own = tile.wide_column(1 + categories[a].slope);
    for (int i = 0; i < tile.rows; ++i) {
      if (roots.hi[i] == 0) continue;
      if (codes[i] < 0 || codes[i] >= categories[a].levels)
        throw std::out_of_range("no such level");
      add(by_level + codes[i] * length, own[i], rows + i * length, length);
    }
    for (const Category& other : categories.first(a)) {
      const WideOut products = pair++->begin();
      const WideIn others = tile.wide_column(1 + other.slope);
      for (int i = 0; i < tile.rows; ++i) {
        if (roots.hi[i] == 0) continue;
        const int cell = codes[i] * other.levels + other.codes[first + i];
        const bool unit = others.hi[i] == 1 && others.lo[i] == 0;
        products.set(cell, products[cell] + (unit ? own[i] : own[i] * others[i]));
      }
    }
    checkpoint(8 * tile.rows * (length + static_cast<std::int64_t>(a)));
  }
}

void add(WideArray& total, const WideArray& part) {
  add_scaled(total.begin(), Wide{1}, part.begin(), part.size());
}

// The variation within levels is a difference of these sums, so all of them are careful ones.
CategorySums sum_by_level(const Data& data, WideIn shifts, std::span<const Category> categories,
                          int threads) {
  const int columns = 1 + data.variables();
  const std::ptrdiff_t length = row_length(columns);
  const ProductKernel& kernel = product_kernels().careful;
  double cells = square(columns) / 2;
  CategorySums total{Symmetric(columns), {}, {}};
  for (std::size_t a = 0; a < categories.size(); ++a) {
    cells += total.by_level.emplace_back(categories[a].levels * length).size();
    for (const Category& other : categories.first(a))
      cells += total.by_pair.emplace_back(categories[a].levels * other.levels).size();
  }
  const CategorySums zero = total;
  const double row_cost =
      (1.5 + categories.size()) * columns + 3.0 * total.by_pair.size() + square(columns) / 22;
  const Chunks chunks(data.rows, row_cost, 5000 + 2 * cells);
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        CategorySums sums = zero;
        ProductSums products(columns, kernel);
        TileReader reader(data, 16 * kernel.lanes, Precision::careful);
        WideArray rows(reader.capacity() * length);
        reader.set_shifts(shifts);
        const auto add_tile = [&](const Tile& tile, std::int64_t first) {
          products.add(tile);
          add_by_level(tile, first, categories, rows.begin(), sums);
        };
        reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk), add_tile);
        for (int j = 0; j < columns; ++j) products.read_row(j, sums.products.row(j));
        return sums;
      },
      [&](const CategorySums& part) {
        add(total.products.packed(), part.products.packed());
        for (std::size_t k = 0; k < part.by_level.size(); ++k)
          add(total.by_level[k], part.by_level[k]);
        for (std::size_t k = 0; k < part.by_pair.size(); ++k)
          add(total.by_pair[k], part.by_pair[k]);
      });
  return total;
}

}  // namespace

// With s the sums of the shifted variables and dummies, cross = products - s s' / W. A dummy's
// products with the variables are its level's sums. Those with its slope are its own squares.
Moments accumulate_with_levels(const Data& data, std::span<const Category> categories,
                               int threads) {
  int levels = 0;
  for (const Category& category : categories) {
    if (std::ssize(category.codes) != data.rows)
      throw std::invalid_argument("need a code for each row");
    if (category.slope < -1 || category.slope >= data.terms())
      throw std::out_of_range("no such slope");
    levels += category.levels;
  }
  const Moments rough = accumulate_roughly(data, threads);
  Moments moments(rough.terms + levels, rough.targets);
  moments.dropped = rough.dropped;
  moments.uneven = rough.uneven;
  if (rough.rows == 0) return moments;
  moments.rows = rough.rows;
  moments.log_weight = rough.log_weight;
  moments.careful = true;

  WideArray shifts = rough.mean;
  for (const Category& category : categories) {
    if (category.slope >= 0) shifts.set(category.slope, {});
  }
  const CategorySums sums = sum_by_level(data, shifts.begin(), categories, threads);
  const auto place = [&](int j) { return j < rough.terms ? j : j + levels; };
  WideArray totals(moments.variables());
  moments.weight = sums.products(0, 0);
  auto pairs = sums.by_pair.begin();
  for (int a = 0, dummy = rough.terms; a < std::ssize(categories); pairs += a++) {
    const int slope = categories[a].slope;
    for (int level = 0; level < categories[a].levels; ++level, ++dummy) {
      const WideIn row =
          sums.by_level[a].begin() + std::ptrdiff_t{level} * row_length(1 + rough.variables());
      totals.set(dummy, row[0]);
      const bool underflowed = row[1 + slope].hi == 0 && row[0].hi != 0;
      moments.cross.set(dummy, dummy, underflowed ? Wide{Moments::kUnderflow} : row[1 + slope]);
      moments.rounding[dummy] =
          slope < 0 ? Column{Type::u8, false, Wide{1}, {}}.rounding() : rough.rounding[slope];
      for (int j = 0; j < rough.variables(); ++j) moments.cross.set(dummy, place(j), row[1 + j]);
      for (int b = 0, other = rough.terms; b < a; ++b) {
        for (int k = 0; k < categories[b].levels; ++k)
          moments.cross.set(dummy, other++, pairs[b][level * categories[b].levels + k]);
      }
    }
  }
  for (int j = 0; j < rough.variables(); ++j) {
    for (int k = 0; k <= j; ++k) moments.cross.set(place(j), place(k), sums.products(1 + j, 1 + k));
    totals.set(place(j), sums.products(1 + j, 0));
    moments.rounding[place(j)] = rough.rounding[j];
  }
  for (int j = 0; j < moments.variables(); ++j) moments.mean.set(j, totals[j] / moments.weight);
  moments.cross.add_outer(Wide{-1}, totals.begin(), moments.mean.begin());
  for (int j = 0; j < moments.variables(); ++j) {
    if (moments.cross(j, j).hi < 0) moments.cross.set(j, j, {});
  }
  for (int j = 0; j < rough.variables(); ++j) {
    const int k = place(j);
    moments.mean.set(k, shifts[j] + moments.mean[k]);
    if (rough.cross(j, j).hi == Moments::kUnderflow) moments.cross.set(k, k, rough.cross(j, j));
  }
  return moments;
}

}  // namespace gramian
