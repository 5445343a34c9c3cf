#include "gramian/inference/level_codes.hpp"

#include <numeric>
#include <ranges>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"
#include "gramian/inference/fit_scores.hpp"

namespace gramian {
namespace {

struct Coded {
  Dummies dummies;
  Matrix effects;  // As a SplitPredictor's.
  int place;       // Of the first dummy, among the sums' columns.
};

// Each level's means of the sums' columns.
Matrix level_means(const Whitening& whitening, std::span<const Dummies> categories) {
  const LevelAxes& levels = whitening.levels.value();
  Matrix means = levels.means;
  for (const auto& [first, count, which] : categories) {
    if (first == levels.first) continue;
    const int column = 1 + first - (first > levels.first ? levels.count - 1 : 0);
    const double* const centre = whitening.solution.moments->mean.begin().hi + first;
    for (int level = 0; level < means.rows(); ++level) {
      for (int d = 0; d < count; ++d) means[level][column + d] += centre[d];
    }
  }
  return means;
}

class CodeSummer {
 public:
  CodeSummer(const Whitening& whitening, std::span<const Dummies> categories)
      : whitening_(whitening),
        rest_(whitening.solution.predictor),
        places_(1 + whitening.terms()),
        means_(level_means(whitening, categories)) {
    const LevelAxes& levels = whitening.levels.value();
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
           Sandwich& sums) const {
    Tile design = tile;
    design.columns = static_cast<int>(places_.size());
    alignas(64) double residuals[TileReader::kMaxRows];
    find_residuals(tile, first, y, residuals);
    if (y == 0) find_blind_rows(design, first, residuals, sums.blind);
    const Tile& scores = buffer.scaled(design, residuals);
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
        if (which >= 0) add_row(sums.windows[y].products[ones[count++] = other.place + which]);
      }
      add_row(sums.by_level[y][1 + own_.dummies.which[first + i]]);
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
    scale_residuals(whitening_, tile, y, out);
    if (whitening_.solution.options.frequency) divide_by_roots(tile, out);
  }

  // As in fit_scores.cpp, but only the rows in question are whitened.
  void find_blind_rows(const Tile& design, std::int64_t first, const double* residuals,
                       Middle& blind) const {
    const double* const roots = design.column(0);
    if (!inference_kernels().any_small(residuals, roots, design.padded_rows, kFittedBelow)) return;
    std::vector<double> rows;
    std::vector<Middle::Own> owns;
    for (int i = 0; i < design.rows; ++i) {
      if (std::abs(residuals[i]) >= kFittedBelow || !is_one_row(whitening_, roots[i])) continue;
      const int level = 1 + own_.dummies.which[first + i];
      const double own = roots[i] * whitening_.levels->gains[level];
      if (1 - square(own) < kBlindBelow) {
        blind.add_level(level, whitening_.shared(), means_.rows());
        continue;
      }
      owns.emplace_back(level, own);
      for (int j = 0; j < means_.columns(); ++j) rows.push_back(-roots[i] * means_[level][j]);
      double* const row = &rows[rows.size() - means_.columns()];
      for (int j = 0; j < design.columns; ++j) row[places_[j]] += design.column(j)[i];
      for (const Coded& other : others_) {
        const int which = other.dummies.which[first + i];
        if (which >= 0) row[other.place + which] += roots[i];
      }
    }
    const int shared = whitening_.shared();
    Matrix white(static_cast<int>(owns.size()), shared);
    multiply_by_transpose(rows.data(), whitening_.plain_axes[0], white[0], white.rows(), shared,
                          means_.columns(), 1);
    for (int i = 0; i < white.rows(); ++i) {
      const double leverage = square(euclidean_norm(white[i], shared)) + square(owns[i].second);
      if (1 - leverage < kBlindBelow)
        blind.add_outer({white[i], white[i + 1]}, {&owns[i], 1}, means_.rows());
    }
  }

  const Whitening& whitening_;
  Predictor rest_;
  std::vector<int> places_;  // Of the tile's columns, among the sums'.
  Matrix means_;
  Coded own_{};
  std::vector<Coded> others_;
};

}  // namespace

Sandwich sum_scores_by_codes(const Whitening& whitening, const Data& data, CovKind kind,
                             std::span<const Dummies> categories, int threads) {
  const CodeSummer summer(whitening, categories);
  const int targets = whitening.targets(), columns = 1 + data.terms();
  if (summer.rest().slopes.columns() != data.terms() || data.targets() != targets) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  const int levels = whitening.level_count(), width = whitening.plain_axes.columns();
  const SandwichPlan plan{.kind = kind, .targets = targets, .width = width, .levels = levels};
  const double row_cost = (columns + 2.0) * (1 + categories.size()) + product_cost(columns);
  const Chunks chunks(data.rows, targets * row_cost,
                      targets * (2000 + (levels + width + 0.0) * width / 2));
  const auto sum = [&](int, std::int64_t chunk) {
    Sandwich sums(plan);
    sums.windows.assign(targets, {Matrix(width, width), {}, {}});
    sums.by_level.assign(targets, Matrix(levels, width));
    std::vector<WindowSummer> dense(targets, WindowSummer(columns, 0));
    TileBuffer buffer;
    TileReader reader(data);
    reader.set_shifts(summer.rest().centre.begin());
    reader.for_each_tile(chunks.begin(chunk), chunks.end(chunk),
                         [&](const Tile& tile, std::int64_t first) {
                           for (int y = 0; y < targets; ++y)
                             summer.add(tile, first, y, buffer, dense[y], sums);
                         });
    for (int y = 0; y < targets; ++y) {
      summer.finish(dense[y].finish().products, sums.windows[y].products);
    }
    return sums;
  };
  Sandwich total(plan);
  reduce_in_order(chunks.count(), chunks.threads(threads), sum,
                  [&](const Sandwich& part) { total.merge(part); });
  return total;
}

// With m a level's means, w its sum of squared residuals and t its sums of columns, taking m out of
// its rows leaves the sums t - w m, and takes t m' + m t' - w m m' from the products.
std::optional<Sandwich> whiten_coded(const Whitening& whitening, const Sandwich& sums,
                                     std::span<const Dummies> categories, int threads) {
  const int shared = whitening.shared(), width = sums.plan.width;
  const Matrix means = level_means(whitening, categories);
  const Matrix axes = block_of(whitening.plain_axes, 0, 0, shared, width);
  Sandwich white(plan_scores(whitening, sums.plan.kind, 0, ScoreAxes::whitened));
  white.blind = sums.blind;
  for (std::size_t y = 0; y < sums.windows.size(); ++y) {
    const Matrix& totals = sums.by_level[y];
    Matrix half = sums.windows[y].products, left = totals, midway = totals;
    std::vector<double> sizes = diagonal_of(half);
    for (int j = 0; j < width; ++j) half[j][j] /= 2;
    for (int level = 0; level < totals.rows(); ++level) {
      for (int j = 0; j < width; ++j) {
        const double taken = totals[level][0] * means[level][j];
        left[level][j] -= taken;
        midway[level][j] -= taken / 2;
        sizes[j] += taken * means[level][j];
      }
    }
    add_to(half, times_transpose(transposed(means), transposed(midway), threads), -1);
    Matrix within = plus_transpose(half);
    // Column 0 now marks level 0, and nothing else.
    for (int j = 0; j < width; ++j) within[0][j] = within[j][0] = left[0][j];
    sizes[0] = totals[0][0];

    const Matrix& products =
        white.windows.emplace_back(WindowSums{congruent(axes, within, threads), {}, {}}).products;
    const auto& magnitudes = white.magnitudes.emplace_back(weighted_squares(axes, sizes));
    for (int k = 0; k < shared; ++k) {
      if (products[k][k] < kLeastRemainder * magnitudes[k]) return std::nullopt;
    }
    Matrix& by_level =
        white.by_level.emplace_back(times_transpose(left, whitening.plain_axes, threads));
    for (int level = 0; level < totals.rows(); ++level) {
      const double gain = whitening.levels->gains[level];
      by_level[level][shared] = gain * totals[level][0];
      for (int k = 0; k <= shared; ++k) by_level[level][k] *= gain;
    }
  }
  return white;
}

}  // namespace gramian
