#include "gramian/robust/weighted_rows.hpp"

#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/input/scan.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian::robust {
namespace {

// In cutoffs: how far a residual may be under Huber's loss before it is drawn in.
constexpr double kFar = 1e6;
// From this many terms on, their products take longer than reading the rows.
constexpr int kWide = 24;

Column column_of(const double* values, std::int64_t rows) {
  const Strided from{reinterpret_cast<const std::byte*>(values), sizeof(double)};
  return {Type::f64, false, {1}, {{0, rows, from, {}}}};
}

void fit_tile(const Tile& tile, const Hyperplane& plane, int target, double* fitted) {
  combine_kernels().combine(tile, 0, plane.columns(), plane[target], 1, nullptr, fitted);
}

// How far the fitted values move from one plane to the other, as a weighted root mean square.
double distance(const Hyperplane& from, const Hyperplane& to, const Moments& moments,
                const Coordinates& coordinates) {
  double squares = 0;
  for (int y = 0; y < coordinates.targets; ++y) {
    WideArray step(moments.variables());
    double level = to[y][0] - from[y][0];
    for (int j = 0; j < coordinates.terms; ++j) {
      step.set(j, Wide{to[y][1 + j] - from[y][1 + j]});
      level += step[j].hi * (moments.mean[j] - coordinates.centre[j]).hi;
    }
    squares += moments.weight.hi * square(level) +
               std::abs(dot(moments.cross.times(step).begin(), step.begin(), coordinates.terms).hi);
  }
  return std::sqrt(squares / static_cast<double>(moments.rows));
}

}  // namespace

Census::Census(const Data& data, int threads) {
  if (data.weights || data.drop_missing) prior.resize(round_up(data.rows, kMaxLanes));
  const WideArray zeros(data.variables());
  const auto count = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    Tally tally;
    for (std::int64_t first = begin; first < end; first += reader.capacity()) {
      const Tile& tile = reader.load_unweighted(first, reader.rows_from(first, end));
      tally += tile.tally;
      if (prior.empty()) continue;
      std::transform(tile.column(0), tile.column(0) + tile.rows, &prior[first],
                     [](double root) { return root * root; });
    }
    return tally;
  };
  Scan(data, zeros.begin(), 0, threads).reduce(count, [&](const Tally& tally) {
    rows += tally.rows;
    dropped += tally.dropped;
  });
  if (!data.weights && dropped == 0) prior = std::vector<double>();
}

WeightedRows::WeightedRows(const Data& data, const Census& census, const Coordinates& coordinates,
                           Workspace space, int threads, const ExcerptBlock* block)
    : coordinates(coordinates),
      sizes{space.sizes, census.rows, threads},
      block(block),
      data_(data),
      census_(census),
      weights_(space.weights),
      weighted_(data) {
  weighted_.weights = column_of(weights_.data(), data.rows);
  if (block) quick_.emplace(*block, coordinates);
}

// The fitted value is summed before the target meets it. Else two huge coefficients that cancel
// would swallow the target, and pass for an exact fit.
void WeightedRows::measure_tile(const Tile& tile, const Hyperplane& plane, std::int64_t first) {
  alignas(64) double fitted[TileReader::kMaxRows];
  for (int y = 0; y < coordinates.targets; ++y) {
    fit_tile(tile, plane, y, fitted);
    loss_kernels().add_target(tile, 1 + coordinates.terms + y, fitted, coordinates.rounding, y == 0,
                              &sizes.values[first]);
  }
}

void WeightedRows::measure(const Hyperplane& plane) {
  measured_ = plane;
  const auto visit = [&](const Tile& tile, std::int64_t first) {
    measure_tile(tile, plane, first);
  };
  if (!block) {
    const double cost = coordinates.targets * (0.5 + coordinates.terms / 40.0);
    return Scan(data_, coordinates.centre.begin(), cost, sizes.threads).for_each_tile(visit);
  }
  block->for_each_tile(visit);
}

double WeightedRows::count_within(const Hyperplane& plane, double cutoff, int first, int count) {
  measure_tile(block->part(first, count), plane, first);
  return loss_kernels().within(&sizes.values[first], count, cutoff).first;
}

TwoSums WeightedRows::write_weights(Loss loss, const double* prior, bool compare) {
  TwoSums total;
  sizes.reduce(
      [&](std::int64_t begin, std::int64_t length) {
        return loss_kernels().weigh(&sizes.values[begin], prior ? prior + begin : nullptr, length,
                                    loss, compare, &weights_[begin]);
      },
      [&](TwoSums part) {
        total = {total.first + part.first, std::max(total.second, part.second)};
      });
  return total;
}

bool WeightedRows::weigh(Loss loss, bool compare) {
  const double* prior = census_.prior.empty() ? nullptr : census_.prior.data();
  const auto [changed, largest] = write_weights(loss, prior, compare);
  drawn_in_.clear();
  const double far = kFar * loss.cutoff;
  if (largest > far) {
    const double reach = 10 * coordinates.extent(measured_);
    if (largest > reach) draw_in_far_targets(loss.cutoff, std::max(far, reach));
  }
  return !compare || changed > 0;
}

void WeightedRows::publish(Loss loss) {
  if (!census_.prior.empty() || !drawn_in_.empty()) write_weights(loss, nullptr, false);
}

// Under Huber's loss a far target pulls as hard at any distance, but its weighted square grows
// until it drowns the other rows'. Moved to `far` from the fit, it gives the same equations.
// No step is then much longer than `far`, so that must grow with a fit that is on its way there.
void WeightedRows::draw_in_far_targets(double cutoff, double far) {
  drawn_in_.resize(data_.rows);
  const Scan scan(data_, coordinates.centre.begin(), 3, sizes.threads);
  scan.for_each_tile([&](const Tile& tile, std::int64_t first) {
    alignas(64) double fitted[TileReader::kMaxRows];
    fit_tile(tile, measured_, 0, fitted);
    for (int i = 0; i < tile.rows; ++i) {
      const double root = tile.column(0)[i];
      double y = tile.column(1 + coordinates.terms)[i];
      if (sizes.values[first + i] > far && std::abs(y) > 2 * std::abs(fitted[i])) {
        y = fitted[i] + std::copysign(far, y);
        weights_[first + i] = square(root) * (cutoff / far);
      }
      drawn_in_[first + i] = root > 0 ? y / root : 0;
    }
  });
}

std::optional<Solution> WeightedRows::solve() const {
  auto moments = std::make_shared<Moments>();
  if (drawn_in_.empty()) {
    *moments = accumulate(weighted_, sizes.threads);
  } else {
    Data data = weighted_;
    data.y = {column_of(drawn_in_.data(), data.rows)};
    *moments = accumulate(data, sizes.threads);
    moments->mean.set(coordinates.terms,
                      moments->mean[coordinates.terms] + coordinates.centre[coordinates.terms]);
  }
  if (moments->rows == 0) return {};
  moments->dropped = census_.dropped;
  return Solution(std::move(moments),
                  {.intercept = coordinates.intercept, .threads = sizes.threads},
                  coordinates.basis);
}

std::optional<PlaneStep> WeightedRows::step() {
  if (quick_ && drawn_in_.empty()) {
    if (std::optional<PlaneStep> step = quick_->take(measured_, weights_.data())) return step;
  }
  std::optional<Solution> solution = solve();
  if (!solution) return {};
  Hyperplane next = coordinates.plane_of(*solution);
  const double move = distance(measured_, next, *solution->moments, coordinates);
  return PlaneStep{std::move(next), move, std::move(solution)};
}

bool WeightedRows::wide() const { return coordinates.terms >= kWide; }

std::optional<PlaneStep> WeightedRows::guided_step(const Solution* guide) const {
  if (!wide() || coordinates.targets > 1 || !drawn_in_.empty()) return {};
  return guide ? step_by(*guide) : quick_->take_again(measured_, pull());
}

// The weighted products of the residuals with column 0 and with each term.
std::vector<double> WeightedRows::pull() const {
  const int width = measured_.columns();
  const auto add = [&](const Tile& tile, std::int64_t first, std::vector<double>& sums) {
    alignas(64) double residuals[TileReader::kMaxRows];
    combine_kernels().combine(tile, 0, width, measured_[0], -1, tile.column(width), residuals);
    loss_kernels().pull(tile, &weights_[first], residuals, sums.data());
  };
  std::vector<double> total(width);
  if (block) {
    block->for_each_tile([&](const Tile& tile, int first) { add(tile, first, total); });
    return total;
  }
  const auto sum_chunk = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    std::vector<double> sums(width);
    reader.for_each_tile(begin, end,
                         [&](const Tile& tile, std::int64_t first) { add(tile, first, sums); });
    return sums;
  };
  Scan(data_, coordinates.centre.begin(), width / 20.0, sizes.threads)
      .reduce(sum_chunk, [&](const auto& sums) {
        std::ranges::transform(total, sums, total.begin(), std::plus());
      });
  return total;
}

// The inverse of the guide's Gram matrix is Z Z', about the guide's own centre.
PlaneStep WeightedRows::step_by(const Solution& guide) const {
  const Matrix& z = guide.whitener();
  const std::vector<double> sums = pull();
  std::vector<double> offsets(z.rows()), white(z.columns());
  for (int j = 0; j < z.rows(); ++j) {
    if (j > 0) offsets[j] = (guide.predictor.centre[j - 1] - coordinates.centre[j - 1]).hi;
    const double sum = sums[j] - offsets[j] * sums[0];
    for (int k = 0; k < z.columns(); ++k) white[k] += z[j][k] * sum;
  }
  Hyperplane next = measured_;
  for (int j = 0; j < z.rows(); ++j) {
    const double change = std::inner_product(white.begin(), white.end(), z[j], 0.0);
    next[0][j] += change;
    next[0][0] -= change * offsets[j];
  }
  const auto rows = static_cast<double>(guide.moments->rows);
  return {std::move(next), euclidean_norm(white.data(), z.columns()) / std::sqrt(rows)};
}

Solution WeightedRows::solve_design() const {
  static constexpr std::byte kZero{};  // The real target's squares may overflow.
  Data design = data_;
  design.y = {{Type::u8, false, {1}, {{0, design.rows, {&kZero, 0}, {}}}}};
  // Only the census knows the rows that lack their target.
  if (!census_.prior.empty()) design.weights = column_of(census_.prior.data(), design.rows);
  return Solution(std::make_shared<Moments>(accumulate(design, sizes.threads)),
                  {.intercept = coordinates.intercept, .threads = sizes.threads},
                  coordinates.basis);
}

}  // namespace gramian::robust
