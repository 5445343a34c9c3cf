#include "gramian/predict/predictor.hpp"

#include "gramian/input/scan.hpp"

namespace gramian {
namespace {

// fill(tile, target, values) computes one target's values for a tile, and returns what to add.
template <class Fill>
void write_rows(const Predictor& predictor, const Data& data, int expected_targets, double* out,
                int threads, Fill fill) {
  const int targets = predictor.slopes.rows();
  if (data.terms() != predictor.slopes.columns() || data.targets() != expected_targets) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  const Scan scan(data, predictor.centre.begin(), targets * (0.5 + data.terms() / 40.0), threads);
  scan.for_each_tile([&](const Tile& tile, std::int64_t first) {
    alignas(64) double values[TileReader::kMaxRows];
    for (int y = 0; y < targets; ++y) {
      const Wide level = fill(tile, y, values);
      combine_kernels().deliver(tile, values, level, out + first * targets + y, targets);
    }
  });
}

}  // namespace

void Predictor::predict(const Data& data, double* out, int threads) const {
  write_rows(*this, data, 0, out, threads, [&](const Tile& tile, int y, double* values) {
    combine_kernels().combine(tile, 1, slopes.columns(), slopes[y], 1, nullptr, values);
    return centre[slopes.columns() + y];
  });
}

void Predictor::residuals(const Data& data, double* out, int threads) const {
  write_rows(*this, data, slopes.rows(), out, threads,
             [&](const Tile& tile, int y, double* values) {
               residuals(tile, y, values);
               return Wide{};
             });
}

void Predictor::residuals(const Tile& tile, int y, double* out) const {
  const int terms = slopes.columns();
  combine_kernels().combine(tile, 1, terms, slopes[y], -1, tile.column(1 + terms + y), out);
}

}  // namespace gramian
