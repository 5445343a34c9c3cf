#include "gramian/inference/level_codes.hpp"

#include <numeric>
#include <ranges>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

struct Coded {
  Dummies dummies;
  Matrix effects;  // As a SplitPredictor's.
  int place;       // Of the first dummy, among the sums' columns.
};

class CodeSummer {
 public:
  CodeSummer(const Frame& frame, std::span<const Dummies> categories)
      : frame_(frame), rest_(frame.solution.predictor), places_(1 + frame.terms()) {
    const LevelAxes& levels = frame.levels.value();
    std::iota(places_.begin(), places_.end(), 0);
    for (int& place : places_) place -= place > 1 + levels.first ? levels.count - 1 : 0;
    for (const Dummies& dummies : categories | std::views::reverse) {
      SplitPredictor split(rest_, dummies);
      rest_ = std::move(split.rest);
      const auto first = places_.begin() + 1 + dummies.first;
      Coded& coded = dummies.first == levels.first ? own_ : others_.emplace_back();
      coded = {dummies, std::move(split.effects), *first};
      places_.erase(first, first + dummies.count);
    }
    if (own_.dummies.count != levels.count) throw std::invalid_argument("no such dummies");
  }

  const Predictor& rest() const { return rest_; }

  void add(const Tile& tile, std::int64_t first, int y, TileBuffer& buffer, WindowSummer& dense,
           LevelSquares& sums) const {
    Tile design = tile;
    design.columns = static_cast<int>(places_.size());
    alignas(64) double residuals[TileReader::kMaxRows];
    find_residuals(tile, first, y, residuals);
    const Tile& scores = buffer.shaped(tile, design.columns);
    inference_kernels().scale_rows(design, residuals, scores);
    dense.add_tile(scores);
    std::vector<double> row(design.columns);
    std::vector<int> ones(others_.size());
    for (int i = 0; i < tile.rows; ++i) {
      const double lead = scores.column(0)[i];
      for (int j = 0; j < design.columns; ++j) row[j] = lead * scores.column(j)[i];
      int count = 0;
      const auto add_row = [&](double* to) {
        for (int j = 0; j < design.columns; ++j) to[places_[j]] += row[j];
        for (int k = 0; k < count; ++k) to[ones[k]] += row[0];
      };
      for (const Coded& other : others_) {
        const int which = other.dummies.which[first + i];
        if (which >= 0) add_row(sums.products[ones[count++] = other.place + which]);
      }
      add_row(sums.by_level[1 + own_.dummies.which[first + i]]);
    }
    checkpoint(8 * tile.rows * (design.columns + std::ssize(others_)) * (1 + std::ssize(others_)));
  }

  // Puts the products of the columns that the data has in their places.
  void finish(const Matrix& dense, Matrix& products) const {
    for (int j = 0; j < dense.rows(); ++j) {
      for (int k = 0; k <= j; ++k) products[places_[j]][places_[k]] = dense[j][k];
    }
  }

 private:
  // As ResidualReader::single_residuals.
  void find_residuals(const Tile& tile, std::int64_t first, int y, double* out) const {
    rest_.residuals(tile, y, out);
    const double* const roots = tile.column(0);
    const auto subtract = [&](const Coded& coded) {
      const double* const effects = coded.effects[y] + 1;
      for (int i = 0; i < tile.rows; ++i)
        out[i] -= roots[i] * effects[coded.dummies.which[first + i]];
    };
    subtract(own_);
    std::ranges::for_each(others_, subtract);
    scale_residuals(frame_, tile, y, out);
    if (frame_.solution.options.frequency) divide_by_roots(tile, out);
  }

  const Frame& frame_;
  Predictor rest_;
  std::vector<int> places_;  // Of the tile's columns, among the sums'.
  Coded own_{};
  std::vector<Coded> others_;
};

}  // namespace

std::vector<LevelSquares> sum_squares_by_codes(const Frame& frame, const Data& data,
                                               std::span<const Dummies> categories, int threads) {
  const CodeSummer summer(frame, categories);
  if (summer.rest().slopes.columns() != data.terms()) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  const Matrix& means = frame.levels->means;
  const int targets = frame.targets(), width = means.columns(), columns = 1 + data.terms();
  const std::vector<LevelSquares> zero(targets,
                                       {Matrix(width, width), Matrix(means.rows(), width)});
  const double row_cost = (columns + 2.0) * (1 + categories.size()) + product_cost(columns);
  const Chunks chunks(data.rows, targets * row_cost,
                      targets * (2000 + (means.rows() + width + 0.0) * width / 2));
  std::vector<LevelSquares> total = zero;
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        std::vector<LevelSquares> sums = zero;
        std::vector<WindowSummer> dense(targets, WindowSummer(columns, 0));
        TileBuffer buffer;
        TileReader reader(data);
        reader.set_shifts(summer.rest().centre.begin());
        reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk),
                             [&](const Tile& tile, std::int64_t first) {
                               for (int y = 0; y < targets; ++y)
                                 summer.add(tile, first, y, buffer, dense[y], sums[y]);
                             });
        for (int y = 0; y < targets; ++y)
          summer.finish(dense[y].finish().products, sums[y].products);
        return sums;
      },
      [&](const std::vector<LevelSquares>& part) { add_squares(total, part); });
  return total;
}

}  // namespace gramian
