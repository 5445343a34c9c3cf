#include "gramian/inference/sandwich.hpp"

#include <functional>

#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

double score_cost(const Frame& frame, const Data& data, const ScoreRule& rule) {
  const int width = rule.width(frame) - data.omitted.count;
  return frame.targets() * (0.5 + width / 8.0) + (rule.whiten ? 2 * product_cost(width) : 0);
}

// Rows that do not count are no part of the series, and a frequency repeats its row in place.
void add_in_series(ResidualReader& reader, const Tile& tile, const ScoreRule& rule, int y,
                   bool repeats, WindowSummer& summer) {
  const double* const roots = tile.column(0);
  double* const residuals = reader.single_residuals(y);
  for (int i = 0; i < tile.rows && repeats; ++i) residuals[i] /= roots[i] + (roots[i] == 0);
  const Tile& scores = reader.scores(rule, residuals);
  if (!repeats && tile.tally.rows == tile.rows) return summer.add_tile(scores);
  for (int i = 0; i < tile.rows; ++i) {
    const double weight = repeats ? square(roots[i]) : roots[i] != 0, copies = std::rint(weight);
    if (std::abs(weight - copies) > 1e-12 * weight) {
      throw std::invalid_argument(
          "with lags, a frequency weight repeats its row, so it must be a whole number");
    }
    summer.add_row(scores, i, copies);
  }
}

// The sums of the clusters that one chunk meets, in the order in which it meets them.
struct ClusterSums {
  std::vector<std::int32_t> codes;
  std::vector<double> sums;  // The first place takes the zeros of the rows that do not count.
};

// Omitted dummies in a cluster's sums. They follow the columns, as zeros and ones, until `restore`.
// One that is 1 in most rows is summed less 1, or else shifting it would cancel its digits.
class ClusterDummies {
 public:
  ClusterDummies(const Frame& frame, const Dummies& omitted)
      : omitted_(omitted), width_(1 + frame.terms()) {
    for (int d = 0; d < omitted.count; ++d) {
      const Wide centre = frame.solution.predictor.centre[omitted.first + d];
      if (common_ < 0 && centre.hi > 0.5) common_ = d;
      shifts_.push_back(d == common_ ? (centre - Wide{1}).hi : centre.hi);
    }
  }

  void add(std::int64_t row, double score, double* dummies) const {
    const int dummy = omitted_.which[row];
    if (dummy == common_) return;
    if (dummy >= 0) dummies[dummy] += score;
    if (common_ >= 0) dummies[common_] -= score;
  }

  // Moves them to their place among the terms, and shifts them as a tile would be.
  void restore(double* sums) const {
    double *const dummies = sums + 1 + omitted_.first, *const end = sums + width_;
    std::rotate(dummies, end - omitted_.count, end);
    for (int d = 0; d < omitted_.count; ++d) dummies[d] -= shifts_[d] * sums[0];
  }

 private:
  Dummies omitted_;
  int width_, common_ = -1;
  std::vector<double> shifts_;
};

// The products of all the terms, with the dummies in their place and shifted as a tile would be.
// With c a dummy's centre, its sums are those of its level less c times those of all levels. That
// cancels for a level that has most of the rows, and so is done in double-double.
Matrix with_dummies(const Frame& frame, const Dummies& omitted, const Matrix& products,
                    const Matrix& by_level) {
  const int columns = products.rows(), count = omitted.count, first = 1 + omitted.first;
  const auto place = [&](int j) { return j < first ? j : j + count; };
  const WideIn centres = frame.solution.predictor.centre.begin() + omitted.first;
  Matrix whole(columns + count, columns + count);
  WideArray all(columns), squares(count);
  for (int j = 0; j < columns; ++j) {
    for (int k = 0; k < columns; ++k) whole[place(j)][place(k)] = products[j][k];
    for (int level = 0; level <= count; ++level) all.set(j, all[j] + Wide{by_level[level][j]});
  }
  for (int d = 0; d < count; ++d) squares.set(d, {by_level[1 + d][0]});
  for (int d = 0; d < count; ++d) {
    const auto with_column = [&](int j) { return Wide{by_level[1 + d][j]} - centres[d] * all[j]; };
    for (int j = 0; j < columns; ++j) {
      whole[first + d][place(j)] = whole[place(j)][first + d] = with_column(j).hi;
    }
    WideArray row(count);
    row.set(d, squares[d]);
    add_scaled(row.begin(), -centres[d], squares.begin(), count);
    add_scaled(row.begin(), -with_column(0), centres, count);
    std::copy_n(row.begin().hi, count, whole[first + d] + first);
    checkpoint(40 * whole.columns());
  }
  return whole;
}

// White's sums. A dummy's score is column 0's in the rows of its level, so that its products are
// column 0's summed over those rows.
Matrix sum_squares_by_level(const Frame& frame, const Data& data, int y, int threads) {
  const int columns = 1 + data.terms(), count = data.omitted.count, width = columns + count;
  struct Sums {
    Matrix products, by_level;  // The first level is that of the rows with no dummy.
  } total{Matrix(columns, columns), Matrix(1 + count, columns)};
  const auto sum = [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
    WindowSummer summer(columns, 0);
    Matrix by_level(1 + count, columns);
    TileBuffer buffer;
    reader.for_each_tile(begin, end, [&](const Tile&, std::int64_t first) {
      const Tile& scores = reader.scores({}, reader.single_residuals(y));
      summer.add_tile(scores);
      std::ptrdiff_t places[TileReader::kMaxRows];
      for (int i = 0; i < scores.rows; ++i)
        places[i] = (1 + data.omitted.which[first + i]) * columns;
      const Tile& products = buffer.shaped(scores, columns);
      inference_kernels().scale_rows(scores, scores.column(0), products);
      inference_kernels().scatter(products, places, by_level[0]);
    });
    return Sums{summer.finish().products, std::move(by_level)};
  };
  const auto add = [](const Matrix& part, Matrix& to) {
    std::transform(part[0], part[part.rows()], to[0], to[0], std::plus());
  };
  ResidualScan(frame, data, 1 + columns + product_cost(columns), threads,
               2000 + 1.0 * width * columns)
      .reduce(sum, [&](const Sums& part) {
        add(part.products, total.products);
        add(part.by_level, total.by_level);
      });
  return with_dummies(frame, data.omitted, total.products, total.by_level);
}

}  // namespace

std::vector<WindowSums> sum_windows(const Frame& frame, const Data& data, const ScoreRule& rule,
                                    int lags, int threads) {
  if (data.omitted.count > 0) {
    if (lags > 0 || rule.whiten || rule.rotation.rows() > 0 || rule.leverage_power > 0) {
      throw std::invalid_argument("these scores need every column");
    }
    std::vector<WindowSums> sums;
    const Matrix none(0, 1 + frame.terms());
    for (int y = 0; y < frame.targets(); ++y)
      sums.push_back({sum_squares_by_level(frame, data, y, threads), none, none});
    return sums;
  }
  const int targets = frame.targets(), width = rule.width(frame);
  const bool repeats = frame.solution.options.frequency && data.weights;
  const auto start = [&] {
    std::vector<WindowSummer> summers;
    summers.reserve(targets);
    for (int y = 0; y < targets; ++y) summers.emplace_back(width, lags);
    return summers;
  };
  const auto finish = [](std::vector<WindowSummer>& summers) {
    std::vector<WindowSums> sums;
    for (WindowSummer& summer : summers) sums.push_back(summer.finish());
    return sums;
  };
  const double row_cost = score_cost(frame, data, rule) + targets * product_cost(width);
  const double chunk_cost = targets * (2000 + 4 * square(width) + 5.0 * lags * width);
  std::vector<WindowSummer> total = start();
  ResidualScan(frame, data, row_cost, threads, chunk_cost)
      .reduce(
          [&](ResidualReader& reader, int, std::int64_t begin, std::int64_t end) {
            std::vector<WindowSummer> summers = start();
            reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t) {
              for (int y = 0; y < targets; ++y) {
                if (lags > 0) {
                  add_in_series(reader, tile, rule, y, repeats, summers[y]);
                } else {
                  summers[y].add_tile(reader.scores(rule, reader.single_residuals(y)));
                }
              }
            });
            return finish(summers);
          },
          [&](const std::vector<WindowSums>& sums) {
            for (int y = 0; y < targets; ++y) total[y].add_sums(sums[y]);
          });
  return finish(total);
}

void sum_clusters(const Frame& frame, const Data& data, const ScoreRule& rule,
                  const KeyCoder& clusters, double* sums, bool* seen, int threads) {
  if (clusters.rows() != data.rows) throw std::invalid_argument("the lengths differ");
  const int width = rule.width(frame);
  const std::ptrdiff_t size = std::ptrdiff_t{frame.targets()} * width;
  const Dummies& omitted = data.omitted;
  const ClusterDummies dummies(frame, omitted);
  ResidualScan scan(
      frame, data,
      score_cost(frame, data, rule) + 1 + (size - frame.targets() * omitted.count) / 4.0, threads,
      2000 + 1.0 * size * std::min(clusters.count(), 4096));
  // For each worker and cluster, its place among the chunk's sums, or 0.
  std::vector<std::vector<std::int32_t>> tables(scan.threads());
  scan.reduce(
      [&](ResidualReader& reader, int worker, std::int64_t begin, std::int64_t end) {
        std::vector<std::int32_t>& table = tables[worker];
        table.resize(clusters.count());
        ClusterSums part;
        reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
          std::int32_t codes[TileReader::kMaxRows];
          std::ptrdiff_t places[TileReader::kMaxRows];
          clusters.read(first, tile.rows, codes);
          for (int i = 0; i < tile.rows; ++i) {
            places[i] = 0;
            if (tile.column(0)[i] == 0) continue;
            if (codes[i] < 0) throw std::invalid_argument("a row has no cluster");
            std::int32_t& place = table[codes[i]];
            if (place == 0) {
              part.codes.push_back(codes[i]);
              place = static_cast<std::int32_t>(part.codes.size());
            }
            places[i] = place * size;
          }
          part.sums.resize((1 + part.codes.size()) * size);
          for (int y = 0; y < frame.targets(); ++y) {
            const Tile& scores = reader.scores(rule, reader.weighted_residuals(y));
            double* const to = part.sums.data() + y * width;
            inference_kernels().scatter(scores, places, to);
            for (int i = 0; i < tile.rows && omitted.count > 0; ++i) {
              dummies.add(first + i, scores.column(0)[i], to + places[i] + scores.columns);
            }
          }
        });
        for (std::int32_t code : part.codes) table[code] = 0;
        for (std::size_t at = 0; at < part.sums.size() && omitted.count > 0; at += width) {
          dummies.restore(&part.sums[at]);
        }
        return part;
      },
      [&](const ClusterSums& part) {
        const double* from = part.sums.data();
        for (std::int32_t code : part.codes) {
          seen[code] = true;
          from += size;
          for (std::ptrdiff_t j = 0; j < size; ++j) sums[code * size + j] += from[j];
        }
      });
}

}  // namespace gramian
