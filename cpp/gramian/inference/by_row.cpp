#include "gramian/inference/by_row.hpp"

#include "gramian/inference/residual_reader.hpp"

namespace gramian {

// After Belsley, Kuh and Welsch (1980): leaving out a row whose standardised residual is r takes
// r^2 variances from the sum of squares, and one degree of freedom.
void measure_influence(const Frame& frame, const Data& data, double* out, int threads) {
  const Solution& solution = frame.solution;
  const int size = 1 + 3 * frame.targets();
  const double df = solution.df_resid(), gain = df > 0 ? std::sqrt(df / solution.nobs()) : kNaN;
  ResidualScan(frame, data, 2 * product_cost(frame.width()) + 2 * size, threads)
      .for_each_tile([&](ResidualReader& reader, const Tile& tile, std::int64_t first) {
        const double* const leverage = reader.leverage();
        double* const rows = out + first * size;
        for (int i = 0; i < tile.rows; ++i) {
          rows[i * size] = tile.column(0)[i] != 0 ? leverage[i] : kNaN;
        }
        for (int y = 0; y < frame.targets(); ++y) {
          const double* const residuals = reader.single_residuals(y);
          for (int i = 0; i < tile.rows; ++i) {
            const double h = rows[i * size];
            const double freedom = 1 - h > ResidualReader::kLeastFreedom ? 1 - h : kNaN;
            const double r = gain * residuals[i] / std::sqrt(freedom);
            double* const figures = rows + i * size + 1 + 3 * y;
            figures[0] = r;
            figures[1] = df > 1 ? r * std::sqrt((df - 1) / std::max(df - r * r, 0.0)) : kNaN;
            figures[2] = r * r * h / (freedom * solution.rank);
          }
        }
      });
}

void measure_spread(const Frame& frame, const Data& data, const std::vector<Matrix>& roots,
                    double* out, int threads) {
  const int size = std::max(1, static_cast<int>(roots.size()));
  const double weight = frame.solution.moments->weight.hi;
  const std::vector<Frame::Constraint> constraints = frame.constraints();
  std::vector<ScoreRule> rules;
  for (const Matrix& root : roots) rules.push_back({true, root});
  ResidualScan(frame, data, (1 + size) * (2 * product_cost(frame.width()) + 1), threads)
      .for_each_tile([&](ResidualReader& reader, const Tile& tile, std::int64_t first) {
        const double* const leverage = reader.leverage();
        alignas(64) double valid[TileReader::kMaxRows], values[TileReader::kMaxRows];
        for (int i = 0; i < tile.padded_rows; ++i) valid[i] = tile.column(0)[i] != 0 ? 1 : kNaN;
        for (const auto& [direction, tolerance] : constraints) {
          combine_kernels().combine(tile, 0, tile.columns, direction.begin().hi, 1, nullptr,
                                    values);
          for (int i = 0; i < tile.rows; ++i) {
            // Rounding grows with the row's distance from the centre, in standard deviations.
            const double reach = 1 + std::sqrt(leverage[i] * weight);
            if (std::abs(values[i]) > tolerance * reach) valid[i] = kNaN;
          }
        }
        for (int k = 0; k < size; ++k) {
          if (!rules.empty())
            inference_kernels().row_squares(reader.scores(rules[k], valid), values);
          const double* const squares = rules.empty() ? leverage : values;
          for (int i = 0; i < tile.rows; ++i) {
            out[(first + i) * size + k] = valid[i] * std::sqrt(squares[i]);
          }
        }
      });
}

}  // namespace gramian
