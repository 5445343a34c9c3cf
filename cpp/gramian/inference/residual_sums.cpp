#include "gramian/inference/residual_sums.hpp"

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

}  // namespace

void ResidualSums::merge(const ResidualSums& other) {
  if (other.rows == 0) return;
  if (rows == 0) return void(*this = other);
  if (other.targets.size() != targets.size()) throw std::invalid_argument("the targets differ");
  rows += other.rows;
  weight += other.weight;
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
  ResidualSums total;
  ResidualScan(whitening, data, targets * (0.6 + data.terms() / 20.0), threads)
      .reduce(
          [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
            ResidualSums sums, part{0, 0, std::vector<ResidualSums::Target>(targets)};
            reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t) {
              part.rows = tile.tally.rows;
              part.weight = tile.tally.weight;
              for (int y = 0; y < targets && part.rows > 0; ++y) {
                alignas(64) double residuals[TileReader::kMaxRows];
                reader.single_residuals(y, residuals);
                part.targets[y] =
                    sum_tile(tile, residuals, whitening.solution.options.frequency, shifts[y]);
              }
              sums.merge(part);
            });
            return sums;
          },
          [&](const ResidualSums& sums) { total.merge(sums); });
  return total;
}

}  // namespace gramian
