#include "gramian/predict/predictor.hpp"

#include <utility>

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/predict/direct.hpp"

namespace gramian {
namespace {

void evaluate_by_level(const SplitPredictor& split, Data data, double* out, int threads) {
  const std::int16_t* const which = std::exchange(data.omitted, {}).which;
  split.rest.evaluate(data, out, threads);
  const double sign = data.targets() > 0 ? -1 : 1;
  for (std::int64_t i = 0; i < data.rows; ++i) {
    for (int y = 0; y < split.effects.rows(); ++y) *out++ += sign * split.effect(y, which[i]);
  }
}

}  // namespace

SplitPredictor::SplitPredictor(const Predictor& whole, const Dummies& dummies)
    : rest{WideArray(whole.centre.size() - dummies.count),
           Matrix(whole.slopes.rows(), whole.slopes.columns() - dummies.count)},
      effects(whole.slopes.rows(), 1 + dummies.count) {
  const auto place = [&](int j) { return j < dummies.first ? j : j + dummies.count; };
  for (int j = 0; j < rest.centre.size(); ++j) rest.centre.set(j, whole.centre[place(j)]);
  for (int y = 0; y < effects.rows(); ++y) {
    for (int j = 0; j < rest.slopes.columns(); ++j) rest.slopes[y][j] = whole.slopes[y][place(j)];
    const double* const slopes = whole.slopes[y] + dummies.first;
    Wide base;
    for (int d = 0; d < dummies.count; ++d)
      base -= Wide{slopes[d]} * whole.centre[dummies.first + d];
    effects[y][0] = base.hi;
    for (int d = 0; d < dummies.count; ++d) effects[y][1 + d] = (base + Wide{slopes[d]}).hi;
  }
}

void Predictor::evaluate(const Data& data, double* out, int threads) const {
  const int terms = data.terms(), targets = slopes.rows();
  const bool with_y = data.targets() > 0;
  if (terms + data.omitted.count != slopes.columns() || (with_y && data.targets() != targets)) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  if (data.omitted.count > 0) return evaluate_by_level({*this, data.omitted}, data, out, threads);
  const auto direct = targets == 1 ? DirectCombination::of(data) : std::nullopt;
  const auto write = [&](std::int64_t begin, std::int64_t end) {
    if (direct) begin = evaluate(*direct, 0, begin, end, out);
    if (begin == end) return;
    TileReader reader(data);
    reader.set_shifts(centre.begin());
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      evaluate(tile, out + first * targets, 1);
    });
  };
  // Long chunks, so that two threads seldom fault in the same huge page of `out`, and so that
  // each packed column is read as a long stream. Long rows need neither, and short chunks leave a
  // thread less idle at the end.
  const double row_cost = load_cost(data.variables()) + targets * (0.5 + terms / 40.0);
  const bool long_rows = direct && terms >= 100 && adjacent_columns(data.x) > 1;
  const Chunks chunks(data.rows, row_cost, long_rows ? 1000 : 20e3 + 50 * terms);
  if (chunks.count() <= 1) return write(0, data.rows);
  parallel_for(chunks.count(), chunks.threads(threads),
               [&](int, std::int64_t chunk) { write(chunks.begin(chunk), chunks.end(chunk)); });
}

std::int64_t Predictor::evaluate(const DirectCombination& direct, int target, std::int64_t begin,
                                 std::int64_t end, double* out) const {
  const int terms = slopes.columns();
  if (direct.variables() == terms) {
    return direct.write(begin, end, slopes[target], centre.begin(), centre[terms + target], out);
  }
  std::vector<double> negated(terms + 1, 1.0);  // A residual is one more combination.
  for (int j = 0; j < terms; ++j) negated[j] = -slopes[target][j];
  return direct.write(begin, end, negated.data(), centre.begin(), {}, out);
}

void Predictor::evaluate(const Tile& tile, double* out, int step) const {
  constexpr int kGroup = 4;  // Targets that share each load from the tile.
  const CombineKernels& kernels = combine_kernels();
  const int terms = slopes.columns(), targets = slopes.rows();
  alignas(64) double values[kGroup * TileReader::kMaxRows];
  Tile design = tile, fitted = tile;
  design.values = tile.column(1);
  design.columns = terms;
  fitted.values = values;
  fitted.stride = tile.padded_rows;
  for (int first = 0; first < targets; first += kGroup) {
    fitted.columns = std::min(kGroup, targets - first);
    kernels.transform(design, slopes[first], fitted);
    for (int y = first; y < first + fitted.columns; ++y) {
      double* const result = fitted.column(y - first);
      Wide level = centre[terms + y];
      if (tile.columns > 1 + terms) {
        const double* const observed = tile.column(1 + terms + y);
        for (int i = 0; i < tile.rows; ++i) result[i] = observed[i] - result[i];
        level = {};
      }
      kernels.deliver(tile, result, level, out + y * step, targets * step);
    }
  }
}

void Predictor::residuals(const Tile& tile, int y, double* out) const {
  const int terms = slopes.columns();
  combine_kernels().combine(tile, 1, terms, slopes[y], -1, tile.column(1 + terms + y), out);
}

}  // namespace gramian
