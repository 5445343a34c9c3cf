#include "gramian/formula/categories.hpp"

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/levels.hpp"

namespace gramian {
namespace {

// The weight of the rows that have each pair of levels, with b's varying fastest.
WideArray cross_table(const Data& data, const Category& a, const Category& b, int threads) {
  const std::ptrdiff_t cells = std::ptrdiff_t{a.levels} * b.levels;
  const Chunks chunks(data.rows, 4 + load_cost(data.variables()), 2000 + 4.0 * cells);
  WideArray total(cells);
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        WideArray table(cells);
        const auto add = [&](const Tile& tile, std::int64_t first) {
          const WideIn roots = tile.wide_column(0);
          for (int i = 0; i < tile.rows; ++i) {
            if (roots.hi[i] == 0) continue;
            const auto cell = std::ptrdiff_t{a.codes[first + i]} * b.levels + b.codes[first + i];
            table.set(cell, table[cell] + (data.weights ? roots[i] * roots[i] : Wide{1}));
          }
        };
        TileReader(data, 0, Precision::careful)
            .for_each_tile(chunks.begin(chunk), chunks.end(chunk), add);
        return table;
      },
      [&](const WideArray& table) { add_scaled(total.begin(), Wide{1}, table.begin(), cells); });
  return total;
}

// Copies in the moments of the variables and of one category, whose dummies start at `first`.
void insert(Moments& all, const Moments& part, int terms, int first) {
  const auto place = [&](int j) {
    return j < terms ? j : j < part.terms ? first + j - terms : all.terms + j - part.terms;
  };
  for (int j = 0; j < part.variables(); ++j) {
    all.mean.set(place(j), part.mean[j]);
    all.rounding[place(j)] = part.rounding[j];
    for (int k = 0; k <= j; ++k) all.cross.set(place(j), place(k), part.cross(j, k));
  }
}

}  // namespace

// Each category is summed with the variables alone, which also checks its codes. That leaves the
// products of two categories' dummies: the weight of their cell, less W times their means.
Moments accumulate_with_categories(const Data& data, std::span<const Category> categories,
                                   int threads) {
  const auto alone = [&](const Category& category) {
    return accumulate_with_levels(data, category.codes, category.levels, threads);
  };
  if (categories.size() == 1) return alone(categories[0]);
  std::vector<int> firsts{data.terms()};
  for (const Category& category : categories) firsts.push_back(firsts.back() + category.levels);
  Moments all(firsts.back(), data.targets());
  for (std::size_t c = 0; c < categories.size(); ++c) {
    const Category& a = categories[c];
    const Moments part = alone(a);
    all.dropped = part.dropped;
    if (part.rows == 0) break;
    all.rows = part.rows;
    all.weight = part.weight;
    all.log_weight = part.log_weight;
    all.careful = true;
    insert(all, part, data.terms(), firsts[c]);
    for (std::size_t d = 0; d < c; ++d) {
      const Category& b = categories[d];
      const WideArray table = cross_table(data, a, b, threads);
      std::ptrdiff_t cell = 0;
      for (int j = firsts[c]; j < firsts[c + 1]; ++j) {
        const Wide level_weight = all.weight * all.mean[j];
        for (int k = firsts[d]; k < firsts[d + 1]; ++k) {
          all.cross.set(j, k, table[cell++] - level_weight * all.mean[k]);
        }
      }
    }
  }
  return all;
}

}  // namespace gramian
