#include "gramian/moments/underflow.hpp"

#include <bit>

#include "gramian/input/scan.hpp"

namespace gramian {
namespace {

bool has_tiny_value(const Tile& tile, int column) {
  const double *roots = tile.column(0), *values = tile.column(column);
  std::uint64_t bits = 0;  // Most columns that come here are all zeros, which this finds soonest.
  for (int i = 0; i < tile.rows; ++i) bits |= std::bit_cast<std::uint64_t>(values[i]);
  for (int i = 0; i < tile.rows && bits != 0; ++i) {
    if (values[i] != 0 && roots[i] != 0 && std::abs(values[i] * roots[i]) < 1e-135) return true;
  }
  return false;
}

}  // namespace

void mark_underflow(const Data& data, int threads, Moments& moments) {
  Data suspects{data.rows, {}, {}, data.weights, {}, true};
  std::vector<int> variables;
  for (int j = 0; j < moments.variables() && moments.rows > 0; ++j) {
    if (moments.cross.diagonal(j).hi > 0) continue;
    const double last_bit =
        std::sqrt(moments.weight.hi / moments.rows) * moments.mean[j].hi * 1e-20;
    if (square(last_bit) > Moments::kSmallest) continue;
    const Column* column = data.source(j);
    if (!column || (column->rounding() < 1e-25 && !data.weights)) continue;  // Powers, integers.
    suspects.x.push_back(*column);
    variables.push_back(j);
  }
  if (variables.empty()) return;
  const int count = suspects.terms();
  WideArray means(count);
  for (int k = 0; k < count; ++k) means.set(k, moments.mean[variables[k]]);
  const auto search = [&](TileReader& reader, std::int64_t first, std::int64_t end) {
    std::vector<char> tiny(count);
    for (; first < end; first += reader.capacity()) {
      const Tile& tile = reader.load_unweighted(first, reader.rows_from(first, end));
      for (int k = 0; k < count; ++k) tiny[k] |= has_tiny_value(tile, 1 + k);
    }
    return tiny;
  };
  Scan(suspects, means.begin(), 0.2 * count, threads)
      .reduce(search, [&](const std::vector<char>& tiny) {
        for (int k = 0; k < count; ++k) {
          if (tiny[k]) moments.cross.set(variables[k], variables[k], {Moments::kUnderflow});
        }
      });
}

}  // namespace gramian
