#include "gramian/inference/level_sums.hpp"

#include <functional>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

void add_to(Matrix& total, const Matrix& part) {
  for (int i = 0; i < part.rows(); ++i) {
    std::transform(part[i], part[i + 1], total[i], total[i], std::plus());
    checkpoint(4 * part.columns());
  }
}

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

class PairSummer {
 public:
  PairSummer(const LevelAxes& levels, int lags)
      : shared_(levels.shared()),
        lags_(lags),
        products_(shared_ + 1 + levels.count, shared_ + 1 + levels.count) {}

  void add(const Tile& design, const Tile& scores, const int* levels) {
    const std::ptrdiff_t begin = held();
    for (int i = 0; i < scores.rows; ++i) {
      if (design.column(0)[i] == 0) continue;
      for (int j = 0; j < scores.columns; ++j) rows_.push_back(scores.column(j)[i]);
      rows_.push_back(levels[i]);
    }
    add_pairs(rows_, shared_, begin, false, lags_, products_);
    if (head_.rows() < lags_) head_ = rows_of(rows_, width(), 0, kept());
    rows_.erase(rows_.begin(), rows_.end() - std::ptrdiff_t{kept()} * width());
  }

  WindowSums finish() {
    return {std::move(products_), std::move(head_), rows_of(rows_, width(), 0, kept())};
  }

 private:
  int width() const { return shared_ + 2; }
  std::ptrdiff_t held() const { return std::ssize(rows_) / width(); }
  int kept() const { return static_cast<int>(std::min<std::ptrdiff_t>(held(), lags_)); }

  int shared_, lags_;
  Matrix products_, head_{0, width()};
  std::vector<double> rows_;
};

}  // namespace

void add_squares(std::vector<LevelSquares>& total, const std::vector<LevelSquares>& part) {
  for (std::size_t y = 0; y < total.size(); ++y) {
    add_to(total[y].products, part[y].products);
    add_to(total[y].by_level, part[y].by_level);
  }
}

std::vector<LevelSquares> sum_squares_by_level(const Frame& frame, const Data& data,
                                               int leverage_power, int threads) {
  const int targets = frame.targets(), width = frame.width(), count = frame.levels.value().count;
  const ScoreRule rule{true, {}, leverage_power};
  const LevelSquares zero{Matrix(width, width), Matrix(1 + count, width)};
  const auto sum = [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
    std::vector<LevelSquares> sums(targets, zero);
    std::vector<WindowSummer> summers(targets, WindowSummer(width, 0));
    TileBuffer buffer;
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t) {
      std::ptrdiff_t places[TileReader::kMaxRows];
      const int* const levels = reader.levels();
      for (int i = 0; i < tile.rows; ++i) places[i] = std::ptrdiff_t{levels[i]} * width;
      for (int y = 0; y < targets; ++y) {
        const Tile& scores = reader.scores(rule, reader.single_residuals(y));
        const Tile& products = buffer.shaped(scores, width);
        summers[y].add_tile(scores);
        inference_kernels().scale_rows(scores, scores.column(width - 1), products);
        inference_kernels().scatter(products, places, sums[y].by_level[0]);
      }
    });
    for (int y = 0; y < targets; ++y) sums[y].products = summers[y].finish().products;
    return sums;
  };
  std::vector<LevelSquares> total(targets, zero);
  ResidualScan(frame, data, (1 + targets) * (1 + width + product_cost(width)), threads,
               targets * (2000 + (count + 4.0 * width) * width))
      .reduce(sum, [&](const std::vector<LevelSquares>& part) { add_squares(total, part); });
  return total;
}

std::vector<WindowSums> sum_pairs_by_level(const Frame& frame, const Data& data, int lags,
                                           int threads) {
  const LevelAxes& levels = frame.levels.value();
  const int targets = frame.targets(), width = frame.width();
  const ScoreRule rule{true, {}, 0};
  const auto sum = [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
    std::vector<PairSummer> summers;
    for (int y = 0; y < targets; ++y) summers.emplace_back(levels, lags);
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t) {
      for (int y = 0; y < targets; ++y) {
        summers[y].add(tile, reader.scores(rule, reader.single_residuals(y)), reader.levels());
      }
    });
    std::vector<WindowSums> sums;
    for (PairSummer& summer : summers) sums.push_back(summer.finish());
    return sums;
  };
  std::vector<WindowSums> total;
  ResidualScan(frame, data, targets * width * (2.0 + lags + width / 3.0), threads,
               targets * (2000 + square(width + levels.count)))
      .reduce(sum, [&](std::vector<WindowSums> part) {
        if (total.empty()) return void(total = std::move(part));
        for (int y = 0; y < targets; ++y) join_pairs(total[y], part[y], lags);
      });
  while (std::ssize(total) < targets) total.push_back(PairSummer(levels, lags).finish());
  return total;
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
