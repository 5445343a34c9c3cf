#include "gramian/absorb/level_sums.hpp"

#include <bit>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian {
namespace {

struct PartSums {
  std::vector<Array<double>> tables;  // Empty for the first part, which uses the effects' own.
  std::vector<double> squares;
  std::int64_t dropped = 0;
  bool uneven = false;
};

// Writes the weights of a tile's rows, and returns how many of them lack only a key or a slope.
int settle_rows(const Tile& tile, const KeyedRows& rows, std::int64_t first, double* weights) {
  for (int i = 0; i < tile.padded_rows; ++i) weights[i] = square(tile.column(0)[i]);
  std::int32_t signs = 0;
  for (const std::int32_t* codes : rows.codes) {
    for (int i = 0; i < tile.rows; ++i) signs |= codes[first + i];
  }
  int dropped = 0;
  const bool all_count = signs >= 0 && tile.tally.rows == tile.rows && rows.slopes.empty();
  for (int i = 0; i < tile.rows && !all_count; ++i) {
    const std::int64_t row = first + i;
    bool lacking = false;
    for (const std::int32_t* codes : rows.codes) lacking |= codes[row] < 0;
    for (const double* values : rows.slopes) lacking |= std::isnan(values[row]);
    if (!lacking && weights[i] != 0) continue;
    dropped += weights[i] != 0;
    weights[i] = 0;
    for (std::int32_t* codes : rows.codes) codes[row] = -1;
  }
  if (rows.weights) std::copy_n(weights, tile.rows, rows.weights + first);
  return dropped;
}

// A central value among the first rows that count. Those without a key may hold anything.
WideArray choose_centre(const Data& data, const KeyedRows& rows) {
  const auto has_keys = [&](std::int64_t row) {
    return std::ranges::all_of(rows.codes, [=](const auto* codes) { return codes[row] >= 0; });
  };
  TileReader reader(data);
  for (std::int64_t begin = 0, end = 0; begin < data.rows; begin = end) {
    while (begin < data.rows && !has_keys(begin)) ++begin;
    end = begin;
    while (end < std::min(data.rows, begin + reader.capacity()) && has_keys(end)) ++end;
    if (reader.shift_to_sample(begin, end)) break;
  }
  return reader.shifts();
}

PartSums sum_part(const Data& data, const KeyedRows& rows, std::vector<Effect> effects,
                  WideIn centre, std::int64_t begin, std::int64_t end) {
  const int width = effects[0].width;
  PartSums sums{{}, std::vector<double>(width)};
  for (Effect& effect : effects) {
    const std::int64_t size = effect.parameters() * width;
    if (begin == 0) {
      std::fill_n(effect.tables, size, 0.0);
    } else {
      effect.tables = sums.tables.emplace_back(zeros(size)).data();
    }
  }
  TileReader reader(data);
  reader.set_shifts(centre);
  AlignedVector weights(reader.capacity()), weighted(reader.capacity() * width);
  std::vector<Component> components;
  const AbsorbKernels& kernels = absorb_kernels();
  for (std::int64_t first = begin; first < end; first += reader.capacity()) {
    const Tile& tile = reader.load_unweighted(first, reader.rows_from(first, end));
    sums.dropped += tile.tally.dropped + settle_rows(tile, rows, first, weights.data());
    sums.uneven |= tile.tally.uneven;
    kernels.weigh_rows(tile, weights.data(), width, weighted.data(), sums.squares.data());
    for (int i = 0; data.weights && i < tile.rows; ++i) weighted[i * width + tile.columns] = 1;
    list_components(effects, rows, first, components);
    for (const Component& component : components) {
      kernels.scatter(component, tile.rows, width, weighted.data());
    }
  }
  return sums;
}

}  // namespace

LevelTotals sum_levels(const Data& data, const KeyedRows& rows, const std::vector<Effect>& effects,
                       int requested) {
  const int width = effects[0].width, variables = data.variables();
  LevelTotals totals{0, false, {}, std::vector<double>(width), {}};
  WideArray centre = choose_centre(data, rows);
  for (int j = 0; j < variables; ++j) {
    totals.centre.push_back(centre[j].hi);
    totals.rounding.push_back(data.source(j)->rounding());
    centre.set(j, {totals.centre[j]});
  }

  // Each part has tables of its own, so it must have several rows for each of theirs.
  std::int64_t parameters = 0;
  for (const Effect& effect : effects) parameters += effect.parameters();
  const auto most = static_cast<std::uint64_t>(data.rows / (4 * parameters + (1 << 14)));
  const auto parts = static_cast<std::int64_t>(std::bit_floor(most | 1));
  const double cost = 4 * load_cost(variables) * static_cast<double>(data.rows);
  reduce_in_order(
      parts, plan_threads(requested, parts, cost),
      [&](int, std::int64_t part) {
        const std::int64_t size = ceil_div(data.rows, parts);
        return sum_part(data, rows, effects, centre.begin(), part * size,
                        std::min(data.rows, (part + 1) * size));
      },
      [&](const PartSums& part) {
        totals.dropped += part.dropped;
        totals.uneven |= part.uneven;
        for (int j = 0; j < width; ++j) totals.squares[j] += part.squares[j];
        for (std::size_t e = 0; e < part.tables.size(); ++e) {
          const Array<double>& table = part.tables[e];
          for (std::size_t k = 0; k < table.size(); ++k) effects[e].tables[k] += table[k];
        }
      });
  for (int j = 0; j < variables; ++j) {
    if (!(totals.squares[1 + j] < 1e290)) throw BadValue::magnitude(j, data.terms());
  }
  return totals;
}

void add_level_sums(const Effect& to, const Effect& from, const std::int32_t* places,
                    const std::vector<double>& steps) {
  for (int c = 0; c < to.components(); ++c) {
    const double slope_step = c == 0 ? 0 : from.centres[c - 1] - to.centres[c - 1];
    for (std::int32_t level = 0; level < from.levels; ++level) {
      const double *own = from.row(c, level), *constant = from.row(0, level);
      const double weight = own[0] + slope_step * constant[0];
      double* const sums = to.row(c, places[level]);
      for (int j = 0; j < to.width; ++j) {
        sums[j] += own[j] + slope_step * constant[j] + steps[j] * weight;
      }
    }
    checkpoint(std::int64_t{from.levels} * to.width);
  }
}

}  // namespace gramian
