#include "gramian/inference/fit_scores.hpp"

#include "gramian/inference/algebra.hpp"

namespace gramian {
namespace {

// The variance inflation from which rows are whitened before they are summed: see Whitening.
constexpr double kWhitenProductsFrom = 1e5, kWhitenSumsFrom = 1e9;
// Among more clusters than this, a chunk meets few twice but in a run of rows.
constexpr int kMostTabled = 1 << 15;

// About the nanoseconds that a row takes pair by pair.
double pair_cost(int width, int lags) { return (width + 1) * (lags + (width - 1) / 3.0); }

double row_cost(const SandwichPlan& plan) {
  const double whitening = plan.whitened ? 2 * product_cost(plan.width) : 0;
  double each = 0.5 + plan.width / 8.0 + (plan.levels > 0 ? plan.width : 0);
  if (plan.clustered()) each += plan.width / 4.0 + (plan.levels > 0 ? 4 : 1);
  if (plan.kind != CovKind::cluster) each += product_cost(plan.width);
  if (plan.levels > 0 && plan.lags > 0) each += pair_cost(plan.width, plan.lags);
  return whitening + plan.targets * each;
}

// A list of the clusters that a chunk meets would be nearly as long as its rows, and each entry
// would be merged in turn. A few long chunks, each with a place for every cluster, do less.
bool goes_by_number(const SandwichPlan& plan, int clusters) {
  return plan.kind == CovKind::cluster && plan.levels == 0 && clusters > kMostTabled;
}

// What it takes to start and to merge a chunk's sums.
double chunk_cost(const SandwichPlan& plan, int clusters) {
  if (goes_by_number(plan, clusters)) return 1.0 * plan.cluster_width() * clusters;
  if (plan.kind == CovKind::cluster) {
    if (clusters > kMostTabled) return 400;
    return 2000 + 1.0 * plan.cluster_width() * std::min(clusters, 4096);
  }
  const double size = plan.width + plan.levels;
  if (plan.lags == 0) return plan.targets * (2000 + (size + 3 * plan.width) * plan.width);
  if (plan.levels > 0) return plan.targets * (2000 + square(size));
  return plan.targets * (2000 + (8 * size + 10.0 * plan.lags) * size);
}

Matrix shared_axes(const Whitening& whitening) {
  return block_of(whitening.plain_axes, 0, 0, whitening.shared(), whitening.plain_axes.columns());
}

// Turns one thread's tiles into ScoreTiles.
class ScoreReader {
 public:
  ScoreReader(const Whitening& whitening, const SandwichPlan& plan, const Matrix& rotation,
              const Matrix& probe, const Clusters& clusters)
      : whitening_(whitening),
        plan_(plan),
        rotation_(rotation),
        probe_(probe),
        clusters_(clusters) {}

  ScoreTile read(ResidualReader& reader, const Tile& tile, std::int64_t first, Middle& blind) {
    const Tile& residuals = residuals_.shaped(tile, plan_.targets);
    if (plan_.clustered()) {
      for (int y = 0; y < plan_.targets; ++y) reader.weighted_residuals(y, residuals.column(y));
      read_clusters(tile, first);
    } else {
      for (int y = 0; y < plan_.targets; ++y) reader.single_residuals(y, residuals.column(y));
      find_blind_rows(reader, tile, residuals.column(0), blind);
      for (int y = 0; y < plan_.targets; ++y) adjust(reader, tile, residuals.column(y));
    }
    Tile rows = plan_.whitened ? reader.whitened() : tile;
    if (rotation_.rows() > 0) rows = reader.combine(rows, rotation_[0], rotation_.rows());
    const double* const probed =
        probe_.rows() > 0 ? reader.combine(rows, probe_[0], 1).column(0) : nullptr;
    return {rows, residuals, tile.column(0), reader.levels(), codes_, probed};
  }

 private:
  void read_clusters(const Tile& tile, std::int64_t first) {
    clusters_.coder->read(first, tile.rows, codes_);
    if (tile.tally.rows == tile.rows && clusters_.groups.empty() &&
        clusters_.coder->first_missing() < 0) {
      return;
    }
    for (int i = 0; i < tile.rows; ++i) {
      const bool counts = tile.column(0)[i] != 0;
      if (counts && codes_[i] < 0) throw std::invalid_argument("a row has no cluster");
      if (!counts) codes_[i] = -1;
      if (counts && !clusters_.groups.empty()) codes_[i] = clusters_.groups[codes_[i]];
    }
  }

  void find_blind_rows(ResidualReader& reader, const Tile& tile, const double* residuals,
                       Middle& blind) const {
    const double* const roots = tile.column(0);
    if (!inference_kernels().any_small(residuals, roots, tile.padded_rows, kFittedBelow)) return;
    const Tile& white = reader.whitened();
    alignas(64) double leverage[TileReader::kMaxRows];
    inference_kernels().row_dots(white, white, leverage);
    const int shared = whitening_.shared(), levels = whitening_.level_count();
    for (int i = 0; i < tile.rows; ++i) {
      if (1 - leverage[i] >= kBlindBelow || !is_one_row(whitening_, roots[i])) continue;
      std::vector<double> vector(shared);
      for (int k = 0; k < shared; ++k) vector[k] = white.column(k)[i];
      std::vector<Middle::Own> owns;
      if (levels > 0) owns.emplace_back(reader.levels()[i], white.column(shared)[i]);
      blind.add_outer(vector, owns, levels);
    }
  }

  // HC2 and HC3 make up for the pull of a row on its own fitted value.
  void adjust(ResidualReader& reader, const Tile& tile, double* residuals) const {
    if (plan_.repeats) divide_by_roots(tile, residuals);
    if (plan_.kind != CovKind::HC2 && plan_.kind != CovKind::HC3) return;
    const double* const leverage = reader.leverage();
    const bool by_root = plan_.kind == CovKind::HC2;
    for (int i = 0; i < tile.padded_rows; ++i) {
      const double freedom = 1 - leverage[i] >= kBlindBelow ? 1 - leverage[i] : kInfinity;
      residuals[i] /= by_root ? std::sqrt(freedom) : freedom;
    }
  }

  const Whitening& whitening_;
  const SandwichPlan& plan_;
  const Matrix& rotation_;
  const Matrix& probe_;
  const Clusters& clusters_;
  TileBuffer residuals_;
  std::int32_t codes_[TileReader::kMaxRows];
};

// No cluster stands alone if the even and the odd ones each have a part in every direction. A few
// of their rows usually show that, where too few clusters leave the middle singular in any case.
bool halves_span_all(const Whitening& whitening, const Data& data, const KeyCoder& coder,
                     int threads) {
  constexpr int kRuns = 16;
  const std::int64_t step = ceil_div(data.rows, kRuns);
  const std::int64_t length =
      std::min(step, std::max<std::int64_t>(32 + whitening.width(), step / 64));
  ResidualReader reader(whitening, data);
  std::vector<WindowSummer> halves(2, WindowSummer(whitening.width(), 0));
  TileBuffer buffer;
  const auto add = [&](const Tile& tile, std::int64_t first) {
    std::int32_t codes[TileReader::kMaxRows];
    coder.read(first, tile.rows, codes);
    for (int parity = 0; parity < 2; ++parity) {
      alignas(64) double belongs[TileReader::kMaxRows] = {};
      for (int i = 0; i < tile.rows; ++i) belongs[i] = codes[i] % 2 == parity;
      halves[parity].add_tile(buffer.scaled(reader.whitened(), belongs));
    }
  };
  for (std::int64_t begin = 0; begin < data.rows; begin += step) {
    reader.for_each_tile(begin, std::min(begin + length, data.rows), add);
  }
  const std::vector<bool> used = nonzero_rows(whitening.plain_axes);
  return std::ranges::all_of(halves, [&](WindowSummer& half) {
    return eigenvalues_exceed(half.finish().products, 10 * kBlindBelow, used, threads);
  });
}

}  // namespace

bool suits_levels(const Whitening& whitening, int lags) {
  if (whitening.careful) return false;
  const Solution& solution = whitening.solution;
  const double size = solution.parameters(), cost_of_dummies = size * (2 + size / 60);
  return lags == 0 ||
         (!solution.options.frequency && pair_cost(whitening.width(), lags) <= cost_of_dummies);
}

SandwichPlan plan_scores(const Whitening& whitening, CovKind kind, int lags,
                         ScoreAxes coordinates) {
  const bool by_leverage = kind == CovKind::HC2 || kind == CovKind::HC3 || kind == CovKind::CR3;
  const double limit = kind == CovKind::cluster ? kWhitenSumsFrom : kWhitenProductsFrom;
  const bool whitened = coordinates != ScoreAxes::cheapest || by_leverage || whitening.levels ||
                        whitening.inflation > limit;
  int width = whitened ? whitening.width() : 1 + whitening.terms();
  if (coordinates == ScoreAxes::parameters) width = whitening.solution.parameters();
  const bool repeats = lags > 0 && whitening.solution.options.frequency;
  return {kind, lags, whitening.targets(), width, whitening.level_count(), whitened, repeats};
}

Sandwich sum_scores(const Whitening& whitening, const Data& data, CovKind kind, int lags,
                    ScoreAxes coordinates, const Clusters& clusters, int threads) {
  const SandwichPlan plan = plan_scores(whitening, kind, lags, coordinates);
  if (data.y.empty()) throw std::invalid_argument("the data has no targets");
  if (plan.clustered() && !(clusters.coder && clusters.coder->rows() == data.rows)) {
    throw std::invalid_argument("each row needs a cluster");
  }
  int count = plan.clustered() ? clusters.coder->count() : 0;
  if (!clusters.groups.empty() && std::ssize(clusters.groups) != count) {
    throw std::invalid_argument("the clusters differ");
  }
  if (!clusters.groups.empty() && kind != CovKind::CR3)
    throw std::invalid_argument("groups are for CR3");
  if (!clusters.groups.empty()) count = 1 + std::max(0, std::ranges::max(clusters.groups));
  const Matrix rotation =
      coordinates == ScoreAxes::parameters ? bread_of(whitening).root : Matrix();
  ResidualScan scan(whitening, data, row_cost(plan), threads, chunk_cost(plan, count));
  // So few clusters leave the middle singular in any case, and the probe saves a further pass.
  const bool few = kind == CovKind::cluster && count <= plan.width;
  const bool cleared = few && plan.levels == 0 && count > 1 &&
                       halves_span_all(whitening, data, *clusters.coder, threads);
  const bool probed = clusters.probed || (few && !cleared);
  const Matrix probe = probed ? probe_of(plan, shared_axes(whitening)) : Matrix();
  const bool by_number = goes_by_number(plan, count);
  std::vector<std::vector<std::int32_t>> tables(scan.threads());
  const auto sum = [&](ResidualReader& reader, int worker, std::int64_t begin, std::int64_t end) {
    tables[worker].resize(count > kMostTabled ? 0 : count);
    const std::int64_t expected = std::min<std::int64_t>(end - begin, count);
    const auto summer = by_number          ? make_summer_by_number(plan, count)
                        : plan.clustered() ? make_cluster_summer(plan, tables[worker], expected)
                                           : make_row_summer(plan);
    ScoreReader scores(whitening, plan, rotation, probe, clusters);
    Middle blind;
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      summer->add(scores.read(reader, tile, first, blind));
    });
    Sandwich part = summer->finish();
    part.blind = std::move(blind);
    return part;
  };
  Sandwich total(plan, by_number ? 0 : count);
  scan.reduce(sum, [&](Sandwich part) {
    const bool is_first =
        by_number ? total.clusters.empty() : !plan.clustered() && total.windows.empty();
    if (is_first) {
      total = std::move(part);
    } else {
      total.merge(part);
    }
  });
  total.cleared = cleared;
  total.cells.compact();
  return total;
}

double jackknife_bytes(const Whitening& whitening, std::int64_t clusters) {
  const double width = whitening.shared() + whitening.targets();
  const double rows = static_cast<double>(whitening.solution.moments->rows);
  return sizeof(double) * width * std::min(rows, 2 * width * static_cast<double>(clusters));
}

Bread bread_of(const Whitening& whitening) {
  const Solution& solution = whitening.solution;
  const int parameters = solution.parameters(), shared = whitening.shared();
  Bread bread;
  bread.axes = shared_axes(whitening);
  bread.sigma = whitening.sigma;
  bread.inflation = whitening.inflation;
  const auto& levels = whitening.levels;
  const Matrix whole = levels && solution.collinear.empty() ? Matrix() : solution.covariance_root();
  bread.root =
      levels ? block_of(levels->root, !solution.options.intercept, 0, parameters, shared) : whole;
  if (levels) {
    bread.gains = levels->gains;
    bread.base = levels->first + solution.options.intercept - 1;
  }
  for (int j = 0; j < parameters; ++j) {
    const int level = j - bread.base;
    const bool is_dummy = level > 0 && level < whitening.level_count();
    const bool estimable = whole.rows() == 0 || !std::isnan(whole[j][0]);
    const double size =
        std::hypot(euclidean_norm(bread.root[j], shared), is_dummy ? bread.gains[level] : 0);
    const auto in_units = [&](double value) { return estimable ? value / size : 0; };
    std::transform(bread.root[j], bread.root[j + 1], bread.root[j], in_units);
    if (is_dummy) bread.gains[level] = in_units(bread.gains[level]);
    bread.sizes.push_back(estimable ? size : kNaN);
  }
  return bread;
}

}  // namespace gramian
