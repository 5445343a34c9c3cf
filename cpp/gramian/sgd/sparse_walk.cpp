// With P the metric, m the offset and g the drift, a row x moves the position along P (x - m) and
// P g. Only P x is sparse, so the position is kept as
//     u + a P m - t P g,
// where a row changes u at its own entries, and the numbers a and t. Once a few entries for each
// column have gone by, `settle` pays for what touches every column: the ridge and the average.
#include "gramian/sgd/sparse_walk.hpp"

namespace gramian::sgd {
namespace {

// All that an entry needs of its column. The walk is bound by how many of these stay in the cache,
// so P and P m share a word, each with 20 bits of its mantissa. They only set the direction of a
// step, and `settle` works out the level afresh.
struct alignas(16) Feature {
  Feature(double position, double scale, double mean)
      : u(position),
        metric(std::bit_cast<double>(std::bit_cast<std::uint64_t>(scale) >> 32 << 32 |
                                     std::bit_cast<std::uint64_t>(scale * mean) >> 32)) {}

  double offset() const {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(metric) << 32);
  }

  double u, metric;
};

template <bool Drifts>
class Walker {
 public:
  Walker(std::span<const double> offset, const Steps& steps, Walk& walk)
      : offset_(offset), steps_(steps), walk_(walk), rate_(walk.rate(steps) * steps.unit) {
    features_.reserve(offset.size());
    drifts_.resize(Drifts ? offset.size() : 0);
    double level = 0, offset_length = 0, offset_drift = 0;
    for (std::size_t j = 0; j < offset.size(); ++j) {
      const Feature feature(walk.position[j], steps.metric[j], offset[j]);
      features_.push_back(feature);
      level += offset[j] * feature.u;
      offset_length += offset[j] * feature.offset();
      if (Drifts) offset_drift += offset[j] * (drifts_[j] = feature.metric * steps.drift[j]);
    }
    level_ = level;
    offset_length_ = offset_length;
    offset_drift_ = offset_drift;
  }

  // Residuals are all taken before any row moves the position. The step is at most 1 / (the sum of
  // the rows' squared lengths), with which a single row would be fitted exactly.
  // `size` is that of `pulls`, and a constant for the usual batch of one row.
  void step(SparseReader& reader, std::int64_t first, auto size, std::int64_t until,
            double* pulls) {
    double length = 0, weight = 0, pull = 0, pull_on_level = 0;
    Row row{};
    for (std::int64_t i = 0; i < size; ++i) {
      row = reader.at(first + i, until);
      if (row.weight == 0) continue;
      double u = 0, squares = 0, offset = 0, drift = 0;
      for (int k = 0; k < row.size; ++k) {
        const int ahead = row.indices[k + SparseReader::kAhead];
        __builtin_prefetch(&features_[ahead]);
        if (Drifts) __builtin_prefetch(&drifts_[ahead]);
        const Feature& feature = features_[row.indices[k]];
        const double x = row.values[k];
        u += x * feature.u;
        squares += x * feature.metric * x;
        offset += x * feature.offset();
        if (Drifts) drift += x * drifts_[row.indices[k]];
      }
      const double residual = u + a_ * offset - t_ * drift - level_ - (steps_.with_y ? row.y : 0);
      pull += pulls[i] = row.weight * residual;
      pull_on_level += row.weight * residual * (offset - offset_length_);
      length += row.weight * (squares - 2 * offset + offset_length_);
      weight += row.weight;
      entries_ += row.size + 1;
      ++rows_;
    }
    const double rate = rate_ * length > 1 ? 1 / length : rate_;
    for (std::int64_t i = 0; i < size; ++i) {
      if (size > 1) row = reader.at(first + i, until);
      if (row.weight == 0) continue;
      const double factor = rate * pulls[i];
      for (int k = 0; k < row.size; ++k) {
        Feature& feature = features_[row.indices[k]];
        feature.u -= factor * row.values[k] * feature.metric;
      }
    }
    a_ += rate * pull;
    t_ += rate * weight;
    level_ -= rate * pull_on_level + rate * weight * offset_drift_;
    if (t_ > 0.25 && entries_ > features_.size() && (steps_.ridge || average_is_due())) settle();
  }

  // The position saws between decays. What is shrunk, and averaged, is its mean as the rows saw it:
  // `lag` of the way up a tooth.
  void settle() {
    if (rows_ == 0) return;
    const double t = t_, a = a_, share = walk_.advance(steps_, rows_, t);
    const double lag = 0.5 - 0.5 / static_cast<double>(rows_);
    double level = 0;
    for (std::size_t j = 0; j < features_.size(); ++j) {
      Feature& feature = features_[j];
      double middle = feature.u + a * feature.offset() - (Drifts ? t * drifts_[j] : 0);
      feature.u = middle;
      if (steps_.ridge) {
        const double decay = t * steps_.ridge[j] * feature.metric, anchor = steps_.anchor[j];
        const double away = (middle - anchor) / std::max(1 + (1 - lag) * decay, decay);
        middle = anchor + away;
        feature.u = anchor + away * std::max(1 - lag * decay, 0.0);
      }
      walk_.sum[j] += share * middle;
      level += offset_[j] * feature.u;
    }
    level_ = level;
    a_ = t_ = 0;
    entries_ = rows_ = 0;
    rate_ = walk_.rate(steps_) * steps_.unit;
  }

  void finish() {
    settle();
    for (std::size_t j = 0; j < features_.size(); ++j) walk_.position[j] = features_[j].u;
  }

 private:
  bool average_is_due() const { return t_ > 0.5 && entries_ > 8 * features_.size(); }

  std::span<const double> offset_;
  const Steps& steps_;
  Walk& walk_;
  std::vector<Feature> features_;
  Vector drifts_;  // P g
  double rate_;
  double a_ = 0, t_ = 0;
  double level_ = 0;                             // m . position
  double offset_length_ = 0, offset_drift_ = 0;  // m . P m and m . P g
  std::size_t entries_ = 0;
  std::int64_t rows_ = 0;
};

}  // namespace

void sparse_walk(const SparseData& data, const SplitCentre& centre, const Steps& steps,
                 const Order& order, Block positions, Walk& walk) {
  SparseReader reader(data, &centre);
  const auto run = [&](auto walker) {
    if (steps.batch == 1) {
      order.for_each_batch(positions, 1, [&](Block batch, std::int64_t until) {
        double pull = 0;
        walker.step(reader, batch.begin, std::integral_constant<int, 1>{}, until, &pull);
      });
    } else {
      Vector pulls(steps.batch);
      order.for_each_batch(positions, steps.batch, [&](Block batch, std::int64_t until) {
        walker.step(reader, batch.begin, batch.end - batch.begin, until, pulls.data());
      });
    }
    walker.finish();
  };
  if (steps.drift) return run(Walker<true>(centre.offset, steps, walk));
  run(Walker<false>(centre.offset, steps, walk));
}

}  // namespace gramian::sgd
