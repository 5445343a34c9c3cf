#include "gramian/inference/by_row.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/residual_reader.hpp"

namespace gramian {
namespace {

// `squares` are those of the rows' spreads. Scaling by the larger part keeps all squares in range.
void find_reach(const Reach& reach, int y, std::int64_t first, int rows, const double* squares,
                double* out) {
  const double size = std::max({reach.unit[y], reach.noise[y], 1e-300});
  const double unit = square(reach.unit[y] / size), noise = square(reach.noise[y] / size);
  if (reach.precisions.size() == 1) {
    const double added = noise / reach.precisions[0];
    for (int i = 0; i < rows; ++i) out[i] = size * std::sqrt(unit * squares[i] + added);
    return;
  }
  for (int i = 0; i < rows; ++i) {
    out[i] = size * std::sqrt(unit * squares[i] + noise / reach.precisions[first + i]);
  }
}

void find_spreads(ResidualReader& reader, const Tile& tile, const Middle& form, double* out) {
  const Tile& image = reader.combine(tile, form.shared[0], tile.columns);
  for (int j = 0; j < tile.columns && form.by_level.rows() > 0; ++j) {
    const double* const values = tile.column(j);
    double* const last = image.column(tile.columns - 1);
    for (int i = 0; i < tile.rows; ++i) last[i] += form.by_level[reader.levels()[i]][j] * values[i];
  }
  inference_kernels().row_dots(tile, image, out);
  for (int i = 0; i < tile.rows; ++i) out[i] = out[i] < 0 ? 0 : out[i];
}

// The predictions, two apart.
void find_centres(const Whitening& whitening, const Data& data, const SplitPredictor* split,
                  Tile tile, std::int64_t first, double* out) {
  const int targets = whitening.targets();
  tile.columns += data.targets();
  (split ? split->rest : whitening.solution.predictor).evaluate(tile, out, 2);
  for (int i = 0; i < tile.rows && split; ++i) {
    for (int y = 0; y < targets; ++y, out += 2) {
      *out += split->effect(y, data.omitted.which[first + i]);
    }
  }
}

}  // namespace

// After Belsley, Kuh and Welsch (1980): leaving out a row whose standardised residual is r takes
// r^2 variances from the sum of squares, and one degree of freedom.
void measure_influence(const Whitening& whitening, const Data& data, double* out, int threads) {
  const Solution& solution = whitening.solution;
  const int size = 1 + 3 * whitening.targets();
  const double df = solution.df_resid(), gain = df > 0 ? std::sqrt(df / solution.nobs()) : kNaN;
  ResidualScan(whitening, data, 2 * product_cost(whitening.width()) + 2 * size, threads)
      .for_each_tile([&](ResidualReader& reader, const Tile& tile, std::int64_t first) {
        const double* const leverage = reader.leverage();
        double* const rows = out + first * size;
        for (int i = 0; i < tile.rows; ++i) {
          rows[i * size] = tile.column(0)[i] != 0 ? leverage[i] : kNaN;
        }
        for (int y = 0; y < whitening.targets(); ++y) {
          alignas(64) double residuals[TileReader::kMaxRows];
          reader.single_residuals(y, residuals);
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

void measure_limits(const Whitening& whitening, const Data& data, const Reach& reach, double* out,
                    int threads) {
  const std::ptrdiff_t targets = whitening.targets();
  const double weight = whitening.solution.moments->weight.hi;
  const RowForms* const forms = reach.forms;
  const std::vector<Whitening::Constraint>& constraints = whitening.constraints();
  const double row_cost =
      (1 + (forms ? targets : 0)) * product_cost(whitening.width()) + 3.0 * targets;
  ResidualScan(whitening, data, row_cost, threads, 20e3)
      .for_each_tile([&](ResidualReader& reader, const Tile& tile, std::int64_t first) {
        alignas(64) double valid[TileReader::kMaxRows], values[TileReader::kMaxRows];
        for (int i = 0; i < tile.padded_rows; ++i) valid[i] = tile.column(0)[i] != 0 ? 1 : kNaN;
        for (const auto& [direction, tolerance] : constraints) {
          const double* const leverage = reader.leverage();
          combine_kernels().combine(tile, 0, tile.columns, direction.begin().hi, 1, nullptr,
                                    values);
          for (int i = 0; i < tile.rows; ++i) {
            // Rounding grows with the row's distance from the centre, in standard deviations.
            const double distance = 1 + std::sqrt(leverage[i] * weight);
            if (std::abs(values[i]) > tolerance * distance) valid[i] = kNaN;
          }
        }
        if (forms && !forms->blind.empty()) {
          find_spreads(reader, reader.whitened(), forms->blind, values);
          const double* const leverage = reader.leverage();
          for (int i = 0; i < tile.rows; ++i) {
            if (values[i] > kMostBlindShare * leverage[i]) valid[i] = kNaN;
          }
        }
        double* const ends = out + first * targets * 2;
        find_centres(whitening, data, reader.split(), tile, first, ends);
        for (int y = 0; y < targets; ++y) {
          if (forms) {
            find_spreads(reader, forms->whitened ? reader.whitened() : tile, forms->middles[y],
                         values);
          }
          find_reach(reach, y, first, tile.rows, forms ? values : reader.leverage(), values);
          for (int i = 0; i < tile.rows; ++i) {
            double* const pair = ends + (i * targets + y) * 2;
            const double centre = pair[0], half = valid[i] * values[i];
            pair[0] = centre - half;
            pair[1] = centre + half;
          }
        }
      });
}

void write_keyed_weights(const Data& data, const KeyCoder& keys, double* out) {
  if (keys.rows() != data.rows) throw std::invalid_argument("the lengths differ");
  for (std::int64_t row = 0; row < data.rows; ++row) {
    std::int32_t code;
    keys.read(row, 1, &code);
    out[row] = code < 0 ? kNaN : data.weights ? data.weights->at(row).hi : 1;
    checkpoint(50);
  }
}

}  // namespace gramian
