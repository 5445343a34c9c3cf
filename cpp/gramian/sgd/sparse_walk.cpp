// With P the metric, m the offset and g the drift, a row x moves the position along P (x - m) and
// P g. Only P x is sparse, so the position is kept as
//     u + a P m - t P g,
// where a row changes u at its own entries, and the numbers a and t. Once a few entries for each
// column have gone by, `settle` pays for what touches every column: the ridge and the average.
#include "gramian/sgd/sparse_walk.hpp"

namespace gramian::sgd {
namespace {

// All that an entry needs of its column, within one cache line.
struct alignas(32) Feature {
  double u, metric, offset, drift;  // The last two are P m and P g.
};

class Walker {
 public:
  Walker(std::span<const double> offset, const Steps& steps, Walk& walk)
      : offset_(offset), steps_(steps), walk_(walk), rate_(walk.rate(steps) * steps.unit) {
    features_.reserve(offset.size());
    for (std::size_t j = 0; j < offset.size(); ++j) {
      const double metric = steps.metric[j];
      features_.push_back({walk.position[j], metric, metric * offset[j], metric * steps.drift[j]});
      level_ += offset[j] * walk.position[j];
      offset_length_ += offset[j] * features_[j].offset;
      offset_drift_ += offset[j] * features_[j].drift;
    }
  }

  // Residuals are all taken before any row moves the position. The step is at most 1 / (the sum of
  // the rows' squared lengths), with which a single row would be fitted exactly.
  void step(SparseReader& reader, Block batch, std::int64_t until) {
    double length = 0, weight = 0, pull = 0, pull_on_level = 0;
    pulls_.resize(batch.end - batch.begin);
    Row row{};
    for (std::int64_t i = batch.begin; i < batch.end; ++i) {
      row = reader.at(i, until);
      if (row.weight == 0) continue;
      double u = 0, squares = 0, offset = 0, drift = 0;
      for (int k = 0; k < row.size; ++k) {
        __builtin_prefetch(&features_[row.indices[k + SparseReader::kAhead]]);
        const Feature& feature = features_[row.indices[k]];
        const double x = row.values[k];
        u += x * feature.u;
        squares += x * feature.metric * x;
        offset += x * feature.offset;
        drift += x * feature.drift;
      }
      const double residual = u + a_ * offset - t_ * drift - level_ - (steps_.with_y ? row.y : 0);
      pull += pulls_[i - batch.begin] = row.weight * residual;
      pull_on_level += row.weight * residual * (offset - offset_length_);
      length += row.weight * (squares - 2 * offset + offset_length_);
      weight += row.weight;
      entries_ += row.size + 1;
      ++rows_;
    }
    const double rate = rate_ * length > 1 ? 1 / length : rate_;
    for (std::int64_t i = batch.begin; i < batch.end; ++i) {
      if (pulls_.size() > 1) row = reader.at(i, until);
      if (row.weight == 0) continue;
      const double factor = rate * pulls_[i - batch.begin];
      for (int k = 0; k < row.size; ++k) {
        Feature& feature = features_[row.indices[k]];
        feature.u -= factor * row.values[k] * feature.metric;
      }
    }
    a_ += rate * pull;
    t_ += rate * weight;
    level_ -= rate * pull_on_level + rate * weight * offset_drift_;
    const bool ridge_is_due = t_ * steps_.ridge > 0 && t_ > 0.25 && entries_ > features_.size();
    if (entries_ > 8 * features_.size() || ridge_is_due) settle();
  }

  void settle() {
    const double share = walk_.advance(steps_, rows_, t_), decay = t_ * steps_.ridge;
    double level = 0;
    for (std::size_t j = 0; j < features_.size(); ++j) {
      Feature& feature = features_[j];
      const double before = feature.u + a_ * feature.offset - t_ * feature.drift;
      // The trapezoid rule, where the decay is small: the position saws about the average.
      const double half = decay / 2 * feature.metric;
      const double middle = decay == 0 ? before : before / (1 + half);
      feature.u = middle * std::max(1 - half, 0.0);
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
  std::span<const double> offset_;
  const Steps& steps_;
  Walk& walk_;
  std::vector<Feature> features_;
  Vector pulls_;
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
  Walker walker(centre.offset, steps, walk);
  order.for_each_batch(positions, steps.batch,
                       [&](Block batch, std::int64_t until) { walker.step(reader, batch, until); });
  walker.finish();
}

}  // namespace gramian::sgd
