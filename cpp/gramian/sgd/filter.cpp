#include "gramian/sgd/filter.hpp"

#include <utility>

#include "gramian/sgd/objective.hpp"

namespace gramian::sgd {
namespace {

// The share of y's variance that the columns are expected to explain, before any row.
constexpr double kExplained = 0.6;

Order order_of(const Objective& objective, std::int64_t most_in_block, std::uint64_t pass) {
  const std::int64_t rows = objective.rows.count;
  return {rows, std::clamp<std::int64_t>(rows / 1024, 1, most_in_block), objective.settings.shuffle,
          random_bits(objective.settings.seed, pass)};
}

void take_dense_rows(const Objective& objective, std::uint64_t pass, Vector& coef, Vector& variance,
                     NoiseGauge& gauge) {
  const int terms = objective.rows.terms;
  Centre centre = objective.centre();
  Vector means(centre.columns.hi, centre.columns.hi + terms);
  for (Vector* array : {&means, &coef, &variance}) array->resize(round_up(terms, kMaxLanes), 0);
  centre.columns.hi = means.data();
  const Order order = order_of(objective, 8, pass);
  Feed feed(objective.rows.storage(), order);
  for (std::int64_t at = 0; at < order.size() * order.block_rows(); at += feed.run().rows) {
    feed.load(at);
    filter_kernels().take_rows(feed.run(), {centre, coef.data(), variance.data()}, gauge);
  }
  coef.resize(terms);
}

// All that an entry needs of its column, within a cache line.
struct alignas(32) Belief {
  double coef, variance;
  double mean;  // 0 if Centring subtracts it.
  int place;    // Among the columns that Centring subtracts, or -1.
};

// Takes sparse rows about the means of the columns that are far from zero beside their spread. Such
// a column has an entry in most rows, so that fills in little.
class Centring {
 public:
  void take_over(int column, Belief& belief) {
    belief.place = static_cast<int>(means_.size());
    means_.push_back(std::exchange(belief.mean, 0));
    indices_.push_back(column);
  }

  // Valid until the next call.
  GRAMIAN_INLINE SparseRow centred(const SparseRow& row, const Belief* beliefs) {
    int size = static_cast<int>(means_.size());
    if (std::ssize(values_) < size + row.size) {
      values_.resize(size + row.size);
      indices_.resize(size + row.size);
    }
    for (int k = 0; k < size; ++k) values_[k] = -means_[k];
    for (int k = 0; k < row.size; ++k) {
      prefetch_columns(row, k, beliefs);
      const int j = row.indices[k];
      if (const int place = beliefs[j].place; place >= 0) {
        values_[place] += row.values[k];
      } else {
        indices_[size] = j;
        values_[size++] = row.values[k];
      }
    }
    return {indices_.data(), values_.data(), size, row.weight, row.y};
  }

 private:
  Vector means_, values_;
  std::vector<std::int32_t> indices_;
};

// The means that Centring leaves reach a row through one number, the level. The misses average
// zero, so steps along the entries alone lead to the same coefficients as centred ones.
void take_sparse_rows(const Objective& objective, std::uint64_t pass, Vector& coef,
                      Vector& variance, NoiseGauge& shared) {
  const int terms = objective.rows.terms;
  const Scales& seen = objective.seen;
  Centring centring;
  Array<Belief> all(terms);
  Belief* const beliefs = all.data();
  double level = 0;
  for (int j = 0; j < terms; ++j) {
    const double mean = objective.centre().columns.hi[j];
    beliefs[j] = {coef[j], variance[j], mean, -1};
    if (seen.weight * mean * mean > seen.squares[j]) centring.take_over(j, beliefs[j]);
    level += beliefs[j].mean * coef[j];
  }
  NoiseGauge gauge = shared;
  const auto take = [&](const SparseRow& stored, std::int64_t) {
    prefetch_if_wide(stored, terms, beliefs);
    const SparseRow row = centring.centred(stored, beliefs);
    double fitted = 0, doubt = 0, on_level = 0;
    for (int k = 0; k < row.size; ++k) {
      const Belief& belief = beliefs[row.indices[k]];
      const double x = row.values[k], reach = belief.variance * x;
      fitted += belief.coef * x;
      doubt += reach * x;
      on_level += reach * belief.mean;
    }
    const Correction correction = gauge.take(row.y - (fitted - level), doubt, row.weight);
    for (int k = 0; k < row.size; ++k) {
      Belief& belief = beliefs[row.indices[k]];
      const double x = row.values[k], reach = belief.variance * x;
      belief.coef += correction.pull * reach;
      belief.variance = correction.variance_after(belief.variance, reach, x);
    }
    level += correction.pull * on_level;
  };
  const ColumnShifts shifts({}, [](int) { return Wide{}; }, objective.centre().y);
  SparseReader reader(*objective.rows.storage().sparse, &shifts);
  const Order order = order_of(objective, SparseReader::kBlockRows, pass);
  for (std::int64_t at = 0; at < order.size(); ++at) {
    if (at + 1 < order.size()) reader.expect(order[at + 1].begin);
    reader.for_each_row(order[at], take);
  }
  shared = gauge;
  for (int j = 0; j < terms; ++j) {
    coef[j] = beliefs[j].coef;
    variance[j] = beliefs[j].variance;
  }
}

// Of a model's noise, relative to y's variance.
Noise relative_noise(Noise noise, double y_variance) {
  if (noise.typical == 0) return {1 - kExplained, 1};
  const double variance = std::clamp(noise.variance / y_variance, NoiseGauge::kLeast, 1.0);
  return {variance, std::clamp(noise.typical / y_variance, variance, 2.0)};
}

}  // namespace

void filter(const Objective& objective, const Model& before, double row_entries, double caution,
            Model& model) {
  const int terms = objective.rows.terms, threads = objective.rows.column_threads;
  const double rows = static_cast<double>(model.seen.rows);
  const double y_variance = objective.flat_loss() / rows;
  if (y_variance == 0 && !before.is_given) model.coef = zeros(terms);
  // Steps in scales that rest on a few rows would spoil the user's coefficients for good.
  if (y_variance == 0 || (before.is_given && rows < 6)) {
    model.evidence = before.evidence;
    return;
  }
  NoiseGauge gauge{relative_noise(before.noise, y_variance), 1 / y_variance,
                   static_cast<double>(before.seen.rows)};
  const Prior prior{.before = before.seen.in(),
                    .now = model.seen.in(),
                    .centred = objective.centred(),
                    .is_given = before.is_given,
                    .metric = objective.metric().data(),
                    .floor = model.pool.add(model.seen),
                    .caution = caution,
                    .parts = row_entries / kExplained,
                    .ridge = objective.settings.total_ridge(model.seen.rows),
                    .row_ridge = objective.settings.row_ridge * rows,
                    .noise = gauge.noise.variance,
                    .spread = std::sqrt(y_variance)};
  Vector precision(terms), variance(terms);
  over_columns(terms, threads, filter_kernels().open, prior, before.evidence.data(),
               model.coef.data(), precision.data(), variance.data());
  const auto take_rows = objective.rows.storage().sparse ? take_sparse_rows : take_dense_rows;
  take_rows(objective, model.passes++, model.coef, variance, gauge);
  model.evidence = Vector(terms);
  over_columns(terms, threads, filter_kernels().close, precision.data(), variance.data(),
               prior.spread, model.evidence.data());
  model.noise = {gauge.noise.variance * y_variance, gauge.noise.typical * y_variance};
}

}  // namespace gramian::sgd
