#include "gramian/inference/residual_sums.hpp"

#include "gramian/inference/algebra.hpp"
#include "gramian/inference/residual_reader.hpp"

namespace gramian {
namespace {

ResidualSums::Target sum_tile(const Tile& tile, double* residuals, bool repeats, double shift) {
  const InferenceKernels& kernels = inference_kernels();
  ResidualSums::Target sums;
  kernels.add_powers(residuals, tile.column(0), tile.padded_rows, repeats, shift,
                     sums.powers.data());
  const auto count = static_cast<int>(tile.tally.rows);
  for (int i = 0, kept = 0; count < tile.rows && i < tile.rows; ++i) {
    residuals[kept] = residuals[i];
    kept += tile.column(0)[i] != 0;
  }
  sums.steps = kernels.squared_steps(residuals, count);
  sums.first = residuals[0];
  sums.last = residuals[count - 1];
  return sums;
}

// Adds the products of `values` with the tile's columns, and after them with the omitted dummies.
// A row counts as often as its weight if it `repeats`. Overwrites `values`.
void add_products(const Tile& tile, const Dummies& omitted, std::int64_t first_row, bool repeats,
                  double* values, double* sums) {
  const double* const roots = tile.column(0);
  for (int i = 0; repeats && i < tile.padded_rows; ++i) values[i] *= roots[i];
  inference_kernels().add_column_dots(tile, values, sums);
  for (int i = 0; omitted.count > 0 && i < tile.rows; ++i) {
    const int dummy = omitted.which[first_row + i];
    if (dummy >= 0) sums[tile.columns + dummy] += values[i] * roots[i];
  }
}

// Moves the products of the omitted dummies to their place among the terms, about their centres.
void place_dummies(const Predictor& predictor, const Dummies& omitted, Matrix& products) {
  for (int k = 0; k < products.rows(); ++k) {
    double *const dummies = products[k] + 1 + omitted.first, *const end =
                                                                 products[k] + products.columns();
    std::rotate(dummies, end - omitted.count, end);
    for (int j = 0; j < omitted.count; ++j) {
      dummies[j] -= predictor.centre[omitted.first + j].hi * products[k][0];
    }
  }
}

}  // namespace

void ResidualSums::merge(const ResidualSums& other) {
  if (other.rows == 0) return;
  if (rows == 0) return void(*this = other);
  if (other.targets.size() != targets.size()) throw std::invalid_argument("the targets differ");
  rows += other.rows;
  weight += other.weight;
  add_to(products, other.products);
  for (int y = 0; y < std::ssize(targets); ++y) {
    Target& mine = targets[y];
    const Target& next = other.targets[y];
    for (int k = 0; k < 4; ++k) mine.powers[k] += next.powers[k];
    mine.steps += square(next.first - mine.last) + next.steps;
    mine.last = next.last;
  }
}

double residual_shift(const Whitening& whitening, int y) {
  const Solution& solution = whitening.solution;
  const int variable = whitening.terms() + y;
  const double mean = (solution.moments->mean[variable] - solution.predictor.centre[variable]).hi;
  const double root = std::sqrt(solution.moments->weight.hi / solution.nobs());
  return whitening.sigma[y] > 0 ? mean * root / whitening.sigma[y] : 0;
}

ResidualSums sum_residuals(const Whitening& whitening, const Data& data, int threads) {
  const int targets = whitening.targets();
  std::vector<double> shifts;
  for (int y = 0; y < targets; ++y) shifts.push_back(residual_shift(whitening, y));
  const bool repeats = whitening.solution.options.frequency;
  ResidualSums total;
  ResidualScan(whitening, data, targets * (0.6 + data.terms() / 20.0), threads)
      .reduce(
          [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
            ResidualSums sums, part{0, 0, std::vector<ResidualSums::Target>(targets), {}};
            Matrix products(1 + targets, 1 + whitening.terms());
            reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
              alignas(64) double residuals[TileReader::kMaxRows], values[TileReader::kMaxRows];
              std::fill_n(values, tile.padded_rows, 1.0);
              add_products(tile, data.omitted, first, repeats, values, products[0]);
              part.rows = tile.tally.rows;
              part.weight = tile.tally.weight;
              for (int y = 0; y < targets && part.rows > 0; ++y) {
                reader.single_residuals(y, residuals);
                const double shift = shifts[y];
                for (int i = 0; i < tile.padded_rows; ++i) {
                  values[i] = (residuals[i] - shift) * (residuals[i] + shift);
                }
                add_products(tile, data.omitted, first, repeats, values, products[1 + y]);
                part.targets[y] = sum_tile(tile, residuals, repeats, shift);
              }
              sums.merge(part);
            });
            sums.products = std::move(products);
            return sums;
          },
          [&](const ResidualSums& sums) { total.merge(sums); });
  place_dummies(whitening.solution.predictor, data.omitted, total.products);
  return total;
}

}  // namespace gramian
