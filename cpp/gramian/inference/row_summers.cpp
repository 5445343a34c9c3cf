// The summers of scores that are in no clusters.
#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"
#include "gramian/inference/sandwich.hpp"

namespace gramian {
namespace {

// Window by window. Levels come here only without lags, where two of them have no product.
class WindowsSummer final : public ScoreSummer {
 public:
  explicit WindowsSummer(const SandwichPlan& plan) : sums_(plan) {
    summers_.reserve(plan.targets);
    for (int y = 0; y < plan.targets; ++y) {
      summers_.emplace_back(plan.width, plan.lags);
      if (plan.levels > 0) sums_.by_level.emplace_back(plan.levels, plan.width);
    }
  }

  void add(const ScoreTile& tile) override {
    const SandwichPlan& plan = sums_.plan;
    const bool has_gaps = tile.rows.tally.rows < tile.rows.rows;
    for (int y = 0; y < plan.targets; ++y) {
      const Tile& scores = scores_.scaled(tile.rows, tile.residuals.column(y));
      if (plan.lags > 0 && (plan.repeats || has_gaps)) {
        add_copies(scores, tile.roots, summers_[y]);
      } else {
        summers_[y].add_tile(scores);
      }
      if (plan.levels > 0) add_by_level(scores, tile.levels, sums_.by_level[y]);
    }
  }

  Sandwich finish() override {
    for (WindowSummer& summer : summers_) sums_.windows.push_back(summer.finish());
    return std::move(sums_);
  }

 private:
  // Rows that do not count are no part of the series.
  void add_copies(const Tile& scores, const double* roots, WindowSummer& summer) const {
    for (int i = 0; i < scores.rows; ++i) {
      const double weight = sums_.plan.repeats ? square(roots[i]) : roots[i] != 0;
      const double copies = std::rint(weight);
      if (std::abs(weight - copies) > 1e-12 * weight) {
        throw std::invalid_argument(
            "with lags, a frequency weight repeats its row, so it must be a whole number");
      }
      summer.add_row(scores, i, copies);
    }
  }

  void add_by_level(const Tile& scores, const int* levels, Matrix& sums) {
    std::ptrdiff_t places[TileReader::kMaxRows];
    for (int i = 0; i < scores.rows; ++i) places[i] = std::ptrdiff_t{levels[i]} * scores.columns;
    const Tile& products = products_.scaled(scores, scores.column(scores.columns - 1));
    inference_kernels().scatter(products, places, sums[0]);
  }

  Sandwich sums_;
  std::vector<WindowSummer> summers_;
  TileBuffer scores_, products_;
};

Matrix rows_of(const std::vector<double>& values, int width, std::ptrdiff_t begin, int count) {
  Matrix rows(count, width);
  std::copy_n(values.begin() + begin * width, std::ptrdiff_t{count} * width, rows[0]);
  return rows;
}

// Adds the product of each of `rows` from `begin` on with those before it. If `across`, only with
// those before `begin`; else also half of that with itself.
void add_pairs(const std::vector<double>& rows, int shared, std::ptrdiff_t begin, bool across,
               int lags, Matrix& products) {
  const std::ptrdiff_t width = shared + 2, end = std::ssize(rows) / width;
  const double step = 1 / (lags + 1.0);
  const auto place = [&](const double* row) { return shared + static_cast<int>(row[shared + 1]); };
  std::vector<double> past(shared);
  for (std::ptrdiff_t i = begin; i < end; ++i) {
    const double *const row = &rows[i * width], own = row[shared];
    double* const of_level = products[place(row)];
    std::ranges::fill(past, 0.0);
    const std::ptrdiff_t from = std::max<std::ptrdiff_t>(i - lags, 0), to = across ? begin : i + 1;
    for (std::ptrdiff_t j = from; j < to; ++j) {
      const double* const other = &rows[j * width];
      const double weight = i == j ? 0.5 : static_cast<double>(lags + 1 - (i - j)) * step;
      const double theirs = weight * other[shared];
      double* const of_other = products[place(other)];
      for (int k = 0; k < shared; ++k) {
        past[k] += weight * other[k];
        of_other[k] += theirs * row[k];
      }
      of_level[place(other)] += own * theirs;
    }
    for (int j = 0; j <= shared; ++j) {
      double* const sums = j < shared ? products[j] : of_level;
      for (int k = 0; k < shared; ++k) sums[k] += row[j] * past[k];
    }
    if (i % 64 == 0) checkpoint(std::int64_t{256} * width * (width + lags));
  }
}

// Newey and West's sums with levels, taken pair by pair: a window's total would hold many levels.
// The middle is `products` plus its transpose, with the shared coordinates first and then all the
// levels. A row of `head` or `tail` is a score and then its level. No weight repeats a row.
class PairSummer final : public ScoreSummer {
 public:
  explicit PairSummer(const SandwichPlan& plan) : sums_(plan), held_(plan.targets) {
    const int size = plan.shared() + plan.levels;
    for (int y = 0; y < plan.targets; ++y) {
      sums_.windows.push_back({Matrix(size, size), Matrix(0, width()), Matrix(0, width())});
    }
  }

  void add(const ScoreTile& tile) override {
    const SandwichPlan& plan = sums_.plan;
    for (int y = 0; y < plan.targets; ++y) {
      const Tile& scores = scores_.scaled(tile.rows, tile.residuals.column(y));
      std::vector<double>& held = held_[y];
      WindowSums& sums = sums_.windows[y];
      const std::ptrdiff_t begin = std::ssize(held) / width();
      for (int i = 0; i < scores.rows; ++i) {
        if (tile.roots[i] == 0) continue;
        for (int j = 0; j < scores.columns; ++j) held.push_back(scores.column(j)[i]);
        held.push_back(tile.levels[i]);
      }
      add_pairs(held, plan.shared(), begin, false, plan.lags, sums.products);
      if (sums.head.rows() < plan.lags) sums.head = rows_of(held, width(), 0, kept(y));
      held.erase(held.begin(), held.end() - std::ptrdiff_t{kept(y)} * width());
    }
  }

  Sandwich finish() override {
    for (int y = 0; y < sums_.plan.targets; ++y) {
      sums_.windows[y].tail = rows_of(held_[y], width(), 0, kept(y));
    }
    return std::move(sums_);
  }

 private:
  int width() const { return sums_.plan.width + 1; }
  int kept(int y) const {
    const std::ptrdiff_t rows = std::ssize(held_[y]) / width();
    return static_cast<int>(std::min<std::ptrdiff_t>(rows, sums_.plan.lags));
  }

  Sandwich sums_;
  std::vector<std::vector<double>> held_;  // For each target, the latest rows.
  TileBuffer scores_;
};

}  // namespace

std::unique_ptr<ScoreSummer> make_row_summer(const SandwichPlan& plan) {
  if (plan.levels > 0 && plan.lags > 0) return std::make_unique<PairSummer>(plan);
  return std::make_unique<WindowsSummer>(plan);
}

void join_pairs(WindowSums& first, const WindowSums& second, int lags) {
  const int width = first.head.columns();
  const auto joined = [](const Matrix& top, const Matrix& bottom) {
    std::vector<double> rows(top[0], top[top.rows()]);
    rows.insert(rows.end(), bottom[0], bottom[bottom.rows()]);
    return rows;
  };
  add_to(first.products, second.products);
  add_pairs(joined(first.tail, second.head), width - 2, first.tail.rows(), true, lags,
            first.products);
  const int rows = first.head.rows() + second.head.rows(), kept = std::min(rows, lags);
  first.head = rows_of(joined(first.head, second.head), width, 0, kept);
  first.tail = rows_of(joined(first.tail, second.tail), width, rows - kept, kept);
}

}  // namespace gramian
