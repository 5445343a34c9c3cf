#include "gramian/inference/points.hpp"

#include "gramian/input/scan.hpp"

namespace gramian {

Points::Points(const Data& data, const Predictor& predictor, int target, Axis across, Axis up,
               bool frequency, int threads)
    : data_(data),
      predictor_(predictor),
      target_(target),
      across_(across),
      up_(up),
      frequency_(frequency),
      threads_(threads) {
  if (data.terms() != predictor.slopes.columns() || data.targets() != predictor.slopes.rows() ||
      target < 0 || target >= data.targets()) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
}

void Points::measure(const Tile& tile, const double* residuals, Axis axis, double* out) const {
  const Quantity quantity = axis.quantity;
  const bool powers = quantity == Quantity::predictor && data_.basis;
  const int variable = quantity == Quantity::predictor ? 0 : data_.terms() + target_;
  const double* const values = tile.column(1 + variable);
  const Wide centre = predictor_.centre[variable] - (powers ? Wide{} : axis.origin);
  for (int i = 0; i < tile.rows; ++i) {
    if (quantity == Quantity::residual) {
      out[i] = frequency_ ? residuals[i] : residuals[i] * tile.column(0)[i];
    } else {
      out[i] =
          (values[i] - (quantity == Quantity::fitted ? residuals[i] : 0) + centre.lo) + centre.hi;
    }
  }
  if (!powers) return;
  const double middle = (data_.basis->centre - axis.origin).hi;
  for (int i = 0; i < tile.rows; ++i) out[i] = out[i] / data_.basis->gain + middle;
}

// Each chunk's result begins as start(), and takes visit(result, across, up, observations).
template <class Start, class Visit, class Merge>
void Points::reduce(double chunk_cost, Start start, Visit visit, Merge merge) const {
  Scan(data_, predictor_.centre.begin(), 4, threads_, 2000 + chunk_cost)
      .reduce(
          [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
            auto result = start();
            alignas(64) double residuals[TileReader::kMaxRows], across[TileReader::kMaxRows],
                up[TileReader::kMaxRows];
            for (std::int64_t first = begin; first < end; first += reader.capacity()) {
              const Tile& tile = reader.load_unweighted(first, reader.rows_from(first, end));
              predictor_.residuals(tile, target_, residuals);
              measure(tile, residuals, across_, across);
              measure(tile, residuals, up_, up);
              for (int i = 0; i < tile.rows; ++i) {
                const double root = tile.column(0)[i];
                if (root == 0 || !std::isfinite(across[i] + up[i])) continue;
                visit(result, across[i], up[i], frequency_ ? square(root) : 1);
              }
            }
            return result;
          },
          merge);
}

std::pair<std::int64_t, Points::Box> Points::survey() const {
  using Survey = std::pair<std::int64_t, Box>;
  const Survey empty{0, {kInfinity, -kInfinity, kInfinity, -kInfinity}};
  const auto include = [](Survey& survey, std::int64_t rows, const Box& other) {
    Box& box = survey.second;
    survey.first += rows;
    box = {std::min(box[0], other[0]), std::max(box[1], other[1]), std::min(box[2], other[2]),
           std::max(box[3], other[3])};
  };
  Survey total = empty;
  reduce(
      0, [&] { return empty; },
      [&](Survey& survey, double x, double y, double) { include(survey, 1, {x, x, y, y}); },
      [&](const Survey& part) { include(total, part.first, part.second); });
  return total;
}

Matrix Points::count(const Box& box, int rows, int columns) const {
  if (rows < 1 || columns < 1) throw std::invalid_argument("no cells");
  const auto cell = [](double value, double low, double high, int cells) {
    const double place = (value - low) / (high - low) * cells;
    return place > 0 ? static_cast<int>(std::min(place, cells - 1.0)) : 0;
  };
  Matrix total(rows, columns);
  reduce(
      1.0 * rows * columns, [&] { return Matrix(rows, columns); },
      [&](Matrix& counts, double x, double y, double observations) {
        counts[cell(y, box[2], box[3], rows)][cell(x, box[0], box[1], columns)] += observations;
      },
      [&](const Matrix& part) {
        for (int i = 0; i < rows; ++i) {
          for (int j = 0; j < columns; ++j) total[i][j] += part[i][j];
        }
      });
  return total;
}

std::vector<double> Points::list() const {
  std::vector<double> all;
  reduce(
      0, [] { return std::vector<double>(); },
      [](std::vector<double>& list, double x, double y, double observations) {
        list.insert(list.end(), {x, y, observations});
      },
      [&](const std::vector<double>& part) { all.insert(all.end(), part.begin(), part.end()); });
  return all;
}

}  // namespace gramian
