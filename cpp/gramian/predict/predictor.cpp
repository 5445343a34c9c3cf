#include "gramian/predict/predictor.hpp"

#include "gramian/input/scan.hpp"
#include "gramian/predict/direct.hpp"

namespace gramian {

void Predictor::evaluate(const Data& data, double* out, int threads) const {
  const int terms = data.terms(), targets = slopes.rows();
  const bool with_y = data.targets() > 0;
  if (terms != slopes.columns() || (with_y && data.targets() != targets)) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  const auto level = [&](int y) { return with_y ? Wide{} : centre[terms + y]; };
  const auto from_tile = [&](const Tile& tile, std::int64_t first) {
    alignas(64) double values[TileReader::kMaxRows];
    for (int y = 0; y < targets; ++y) {
      if (with_y) {
        residuals(tile, y, values);
      } else {
        combine_kernels().combine(tile, 1, terms, slopes[y], 1, nullptr, values);
      }
      combine_kernels().deliver(tile, values, level(y), out + first * targets + y, targets);
    }
  };
  // Long chunks, so that two threads seldom fault in the same huge page of `out`.
  const Scan scan(data, centre.begin(), targets * (0.5 + terms / 40.0), threads, 20e3);
  const auto direct = targets == 1 && data.rows > 256 ? DirectCombination::of(data) : std::nullopt;
  if (!direct) return scan.for_each_tile(from_tile);

  std::vector<double> signed_slopes(terms + 1, 1.0);
  for (int j = 0; j < terms; ++j) signed_slopes[j] = (with_y ? -1 : 1) * slopes[0][j];
  scan.for_each_chunk([&](TileReader& reader, std::int64_t first, std::int64_t end) {
    while (end - first >= kMaxLanes) {
      const int count =
          std::min<std::int64_t>(DirectCombination::kMaxRows, end - first) / kMaxLanes * kMaxLanes;
      if (!direct->write(first, count, signed_slopes.data(), centre.begin(), level(0), out + first))
        break;
      first += count;
    }
    reader.for_each_tile(first, end, from_tile);
  });
}

void Predictor::residuals(const Tile& tile, int y, double* out) const {
  const int terms = slopes.columns();
  combine_kernels().combine(tile, 1, terms, slopes[y], -1, tile.column(1 + terms + y), out);
}

}  // namespace gramian
