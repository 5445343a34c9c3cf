// With P the metric, m the offset and g the drift, a row x moves the position along P (x - m) and
// P g. Only P x is sparse, so the position is kept as
//     u + a P m - t P g,
// where a row changes u at its own entries, and the numbers a and t. Once a few entries for each
// column have gone by, `settle` pays for what touches every column: the ridge and the average.
#include "gramian/sgd/sparse_walk.hpp"

namespace gramian::sgd {
namespace {

using TwoDoubles = double __attribute__((vector_size(16)));
using TwoWords = std::uint64_t __attribute__((vector_size(16)));

// All that an entry needs of its column. The walk is bound by how many of these stay in the cache,
// so P and P m share a word, each with 20 bits of its mantissa. They only set the direction of a
// step, and `settle` works out the level afresh.
struct alignas(16) Feature {
  static Feature of(double position, double scale, double mean) {
    return {position, std::bit_cast<double>(std::bit_cast<std::uint64_t>(scale) >> 32 << 32 |
                                            std::bit_cast<std::uint64_t>(scale * mean) >> 32)};
  }
  double offset() const {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(metric) << 32);
  }

  double u, metric;
};

// A row's dot products with u, P x, P m and P g.
struct Products {
  double u, squares, offset, drift;
};

template <bool Drifts>
GRAMIAN_INLINE Products multiply(const SparseRow& row, const Feature* features,
                                 const double* drifts) {
  TwoDoubles linear{}, quadratic{}, shifted{};  // Of each, one lane is of use.
  double drift = 0;
#pragma GCC unroll 2
  for (int k = 0; k < row.size; ++k) {
    Drifts ? prefetch_columns(row, k, features, drifts) : prefetch_columns(row, k, features);
    const double x = row.values[k];
    const auto feature = std::bit_cast<TwoDoubles>(features[row.indices[k]]);
    linear += x * feature;
    quadratic += x * feature * x;
    shifted += x * std::bit_cast<TwoDoubles>(std::bit_cast<TwoWords>(feature) << 32);
    if (Drifts) drift += x * drifts[row.indices[k]];
  }
  return {linear[0], quadratic[1], shifted[1], drift};
}

// Sums over the rows of a batch. An addition to -0.0, unlike one to 0.0, can be compiled
// away.
struct Pull {
  double length = -0.0, weight = -0.0, total = -0.0, on_level = -0.0;
};

template <bool Drifts>
class Walker {
 public:
  Walker(const double* offset, const Steps& steps, Walk& walk, int threads)
      : offset_(offset),
        steps_(steps),
        walk_(walk),
        terms_(static_cast<int>(walk.position.size())),
        threads_(threads),
        features_(terms_),
        drifts_(Drifts ? terms_ : 0),
        rate_(steps.schedule.rate(walk.clock) * steps.unit) {
    const Totals<3> totals = over_columns(terms_, threads, [&](int begin, int end) {
      double level = 0, length = 0, drift = 0;
      for (int j = begin; j < end; ++j) {
        const Feature feature = Feature::of(walk.position[j], steps.metric[j], offset[j]);
        features_[j] = feature;
        level += offset[j] * feature.u;
        length += offset[j] * feature.offset();
        if (Drifts) drift += offset[j] * (drifts_[j] = feature.metric * steps.drift[j]);
      }
      return Totals<3>{level, length, drift};
    });
    level_ = totals.of[0];
    offset_length_ = totals.of[1];
    offset_drift_ = totals.of[2];
  }

  void take_rows(SparseReader& reader, Range block) {
    reader.for_each_row(block, [&](const SparseRow& row, std::int64_t) {
      Pull pull;
      measure(row, pull);
      const double rate = rate_for(pull);
      move(row, rate * pull.total);
      conclude(pull, rate);
    });
  }

  // Residuals are all taken before any row moves the position.
  void take_batch(SparseReader& reader, Range batch, std::int64_t until, double* pulls) {
    Pull pull;
    reader.for_each_row(batch, until, [&](const SparseRow& row, std::int64_t i) {
      pulls[i - batch.begin] = measure(row, pull);
    });
    const double rate = rate_for(pull);
    reader.for_each_row(batch, until, [&](const SparseRow& row, std::int64_t i) {
      move(row, rate * pulls[i - batch.begin]);
    });
    conclude(pull, rate);
  }

  void finish() { settle(walk_.position.data()); }

 private:
  // Returns the weighted residual.
  GRAMIAN_INLINE double measure(const SparseRow& row, Pull& pull) {
    Drifts ? prefetch_if_wide(row, terms_, features_.data(), drifts_.data())
           : prefetch_if_wide(row, terms_, features_.data());
    const auto [u, squares, offset, drift] =
        multiply<Drifts>(row, features_.data(), drifts_.data());
    const double residual = u + a_ * offset - t_ * drift - level_ - (steps_.with_y ? row.y : 0);
    pull.total += row.weight * residual;
    pull.on_level += row.weight * residual * (offset - offset_length_);
    pull.length += row.weight * (squares - 2 * offset + offset_length_);
    pull.weight += row.weight;
    entries_ += row.size + 1;
    ++rows_;
    return row.weight * residual;
  }

  // At most 1 / (the sum of the rows' squared lengths), with which a single row would be fitted
  // exactly.
  GRAMIAN_INLINE double rate_for(const Pull& pull) const {
    // As a branch, this keeps a division out of the wait between one row and the next.
    if (__builtin_expect_with_probability(rate_ * pull.length <= 1, true, 0.999)) return rate_;
    return 1 / pull.length;
  }

  GRAMIAN_INLINE void move(const SparseRow& row, double factor) {
    Feature* const features = features_.data();
#pragma GCC unroll 2
    for (int k = 0; k < row.size; ++k) {
      Feature& feature = features[row.indices[k]];
      feature.u -= factor * (row.values[k] * feature.metric);
    }
  }

  GRAMIAN_INLINE void conclude(const Pull& pull, double rate) {
    a_ += rate * pull.total;
    t_ += rate * pull.weight;
    level_ -= rate * pull.on_level + rate * pull.weight * offset_drift_;
    if (t_ > 0.25 && entries_ > terms_ && (steps_.ridge > 0 || average_is_due())) settle(nullptr);
  }

  // The average can skip some iterates.
  bool average_is_due() const { return t_ > 0.5 && entries_ / 8 > terms_; }

  // The position saws between decays. What is shrunk, and averaged, is its mean as the rows saw it:
  // `lag` of the way up a tooth. The last time, it is written to `out`.
  void settle(double* out) {
    const double t = t_, a = a_, share = walk_.advance(steps_, rows_, t);
    const double lag = 0.5 - 0.5 / static_cast<double>(std::max<std::int64_t>(rows_, 1));
    const auto pass = [=, this](int begin, int end) {
      double level = 0;
      for (int j = begin; j < end; ++j) {
        const Feature feature = features_[j];
        double middle = feature.u + a * feature.offset() - (Drifts ? t * drifts_[j] : 0);
        double u = middle;
        if (steps_.ridge > 0) {
          const double decay = t * steps_.ridge * feature.metric;
          middle /= std::max(1 + (1 - lag) * decay, decay);
          u = middle * std::max(1 - lag * decay, 0.0);
        }
        walk_.sum[j] += share * middle;
        if (out) {
          out[j] = u;
        } else {
          features_[j].u = u;
          level += offset_[j] * u;
        }
      }
      return Totals<1>{level};
    };
    level_ = over_columns(terms_, out ? threads_ : 1, pass).of[0];
    a_ = t_ = 0;
    entries_ = rows_ = 0;
    rate_ = steps_.schedule.rate(walk_.clock) * steps_.unit;
  }

  const double* offset_;
  const Steps& steps_;
  Walk& walk_;
  const int terms_, threads_;
  Array<Feature> features_;
  Vector drifts_;  // P g
  double rate_;
  double a_ = 0, t_ = 0;
  double level_;                         // m . position
  double offset_length_, offset_drift_;  // m . P m and m . P g
  std::int64_t entries_ = 0, rows_ = 0;
};

}  // namespace

void sparse_walk(SparseReader& reader, const double* offset, const Steps& steps, const Order& order,
                 Range positions, Walk& walk, int threads) {
  const auto run = [&](auto walker) {
    if (steps.batch == 1) {
      for (std::int64_t at = positions.begin; at < positions.end; ++at) {
        if (at + 1 < positions.end) reader.expect(order[at + 1].begin);
        walker.take_rows(reader, order[at]);
      }
    } else {
      Vector pulls(steps.batch);
      order.for_each_batch(positions, steps.batch, [&](Range batch, std::int64_t until) {
        walker.take_batch(reader, batch, until, pulls.data());
      });
    }
    walker.finish();
  };
  if (steps.drift) return run(Walker<true>(offset, steps, walk, threads));
  run(Walker<false>(offset, steps, walk, threads));
}

}  // namespace gramian::sgd
