#include "gramian/inference/sandwich.hpp"

namespace gramian {
namespace {

double score_cost(const Frame& frame, const ScoreRule& rule) {
  const int width = rule.width(frame);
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

// Among more clusters than this, a chunk meets few twice but in a run of rows.
constexpr int kMostTabled = 1 << 15;

// The sums of the clusters that one chunk meets, in the order in which it meets them.
struct ClusterSums {
  std::vector<std::int32_t> codes;
  std::vector<double> sums;  // The first place takes the zeros of the rows that do not count.
  LevelCells cells;          // Its clusters are places in `codes`.

  // `table` has each cluster's place, or 0. If it is empty, each run of rows gets a new place.
  std::int32_t place(std::int32_t code, std::vector<std::int32_t>& table) {
    if (!table.empty() && table[code] != 0) return table[code];
    if (codes.empty() || codes.back() != code) codes.push_back(code);
    const auto last = static_cast<std::int32_t>(codes.size());
    return table.empty() ? last : table[code] = last;
  }
};

}  // namespace

std::vector<WindowSums> sum_windows(const Frame& frame, const Data& data, const ScoreRule& rule,
                                    int lags, int threads) {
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
  const double row_cost = score_cost(frame, rule) + targets * product_cost(width);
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

LevelCells sum_clusters(const Frame& frame, const Data& data, const ScoreRule& rule,
                        const KeyCoder& clusters, double* sums, bool* seen, int threads) {
  if (clusters.rows() != data.rows) throw std::invalid_argument("the lengths differ");
  const int width = rule.width(frame);
  const std::ptrdiff_t size = std::ptrdiff_t{frame.targets()} * width;
  const bool by_runs = clusters.count() > kMostTabled;
  ResidualScan scan(frame, data, score_cost(frame, rule) + (frame.levels ? 8 : 1) + size / 4.0,
                    threads, by_runs ? 400 : 2000 + 1.0 * size * std::min(clusters.count(), 4096));
  LevelCells cells(frame.targets());
  // For each worker and cluster, its place among the chunk's sums, or 0.
  std::vector<std::vector<std::int32_t>> tables(scan.threads());
  scan.reduce(
      [&](ResidualReader& reader, int worker, std::int64_t begin, std::int64_t end) {
        std::vector<std::int32_t>& table = tables[worker];
        table.resize(by_runs ? 0 : clusters.count());
        ClusterSums part{{}, {}, LevelCells(frame.targets())};
        part.sums.reserve((1 + std::min<std::int64_t>(end - begin, clusters.count())) * size);
        Matrix own(frame.levels ? frame.targets() : 0, TileReader::kMaxRows);
        reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
          std::int32_t codes[TileReader::kMaxRows];
          std::ptrdiff_t places[TileReader::kMaxRows];
          clusters.read(first, tile.rows, codes);
          for (int i = 0; i < tile.rows; ++i) {
            const bool counts = tile.column(0)[i] != 0;
            if (counts && codes[i] < 0) throw std::invalid_argument("a row has no cluster");
            codes[i] = counts ? part.place(codes[i], table) : 0;
            places[i] = codes[i] * size;
          }
          part.sums.resize((1 + part.codes.size()) * size);
          for (int y = 0; y < frame.targets(); ++y) {
            const Tile& scores = reader.scores(rule, reader.weighted_residuals(y));
            inference_kernels().scatter(scores, places, part.sums.data() + y * width);
            if (frame.levels) std::copy_n(scores.column(width - 1), tile.rows, own[y]);
          }
          for (int i = 0; i < tile.rows && frame.levels; ++i) {
            if (places[i] == 0) continue;
            double* const cell = part.cells.find(codes[i] - 1, reader.levels()[i]);
            for (int y = 0; y < frame.targets(); ++y) cell[y] += own[y][i];
          }
        });
        for (std::size_t k = 0; k < part.codes.size() && !by_runs; ++k) table[part.codes[k]] = 0;
        // Sorting pays only where cells must have been listed several times.
        if (frame.levels && part.cells.levels.size() > part.codes.size() * frame.levels->count) {
          part.cells.compact();
        }
        return part;
      },
      [&](const ClusterSums& part) {
        constexpr std::size_t kAhead = 16;
        for (std::size_t k = 0; k < part.codes.size(); ++k) {
          if (k + kAhead < part.codes.size()) {
            const double* const later = sums + part.codes[k + kAhead] * size;
            __builtin_prefetch(later, 1);
            __builtin_prefetch(later + size - 1, 1);
          }
          const double* const from = &part.sums[(1 + k) * size];
          double* const to = sums + part.codes[k] * size;
          for (std::ptrdiff_t j = 0; j < size; ++j) to[j] += from[j];
          seen[part.codes[k]] = true;
        }
        cells.merge(part.cells, part.codes);
      });
  cells.compact();
  return cells;
}

}  // namespace gramian
