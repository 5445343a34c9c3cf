#include "gramian/streams/summary.hpp"

#include <numbers>

#include "gramian/input/scan.hpp"
#include "gramian/moments/accumulate.hpp"
#include "gramian/streams/shares.hpp"

namespace gramian {
namespace {

// After this many halflives a discount is below the least double.
constexpr double kHorizon = 1075;

// Near 1 a double would be off by the same 1e-16 in each of millions of joins.
Wide discount(std::int64_t age, double halflife) {
  const double halvings = static_cast<double>(age) / halflife;
  if (halvings >= 1) return {std::exp2(-halvings)};
  return exact_sum(1.0, std::expm1(-halvings * std::numbers::ln2));
}

// The discounts of some rows, a tile at a time.
class Discounts {
 public:
  Discounts(std::int64_t rows, double halflife)
      : rows_(rows),
        halflife_(halflife),
        last_(std::min<std::int64_t>(rows, TileReader::kMaxRows)) {
    for (int age = 0; age < std::ssize(last_); ++age) last_.end()[-1 - age] = of(age);
  }

  void write(std::int64_t first, int count, double* out) const {
    const double newest = of(rows_ - first - count);
    const double* relative = last_.data() + last_.size() - count;
    for (int i = 0; i < count; ++i) out[i] = newest * relative[i];
  }

 private:
  double of(std::int64_t age) const { return std::exp2(-static_cast<double>(age) / halflife_); }

  std::int64_t rows_;
  double halflife_;
  std::vector<double> last_;
};

Data slice(const Data& data, std::int64_t begin, std::int64_t end) {
  Data part = data;
  part.rows = end - begin;
  for (Column& column : part.x) column = column.slice(begin, end);
  for (Column& column : part.y) column = column.slice(begin, end);
  if (part.weights) part.weights = part.weights->slice(begin, end);
  return part;
}

// The moments know only each weight times its discount, so the two sums that need them apart
// take a second look: at the weights alone, unless rows were dropped.
void count_weighted(Data data, const Discounts& discounts, int threads, Summary& block) {
  if (block.moments.dropped == 0) data = {data.rows, {}, {}, data.weights, {}, true};
  const auto sum = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    Shares sums;
    double shares[TileReader::kMaxRows] = {};
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      discounts.write(first, tile.rows, shares);
      const Shares part = share_kernels().sum(tile, shares);
      sums = {sums.count + part.count, sums.log_weight + part.log_weight};
    });
    return sums;
  };
  Scan(data, block.moments.mean.begin(), 2, threads).reduce(sum, [&](Shares sums) {
    block.count += sums.count;
    block.moments.log_weight += sums.log_weight;
  });
}

Summary summarise_block(const Data& data, double halflife, int threads) {
  const Discounts discounts(data.rows, halflife);
  const auto reweigh = [&](std::int64_t first, int count, double* factors) {
    discounts.write(first, count, factors);
  };
  Summary block{accumulate(data, threads, reweigh), data.rows};
  block.moments.log_weight = 0;
  if (data.weights) {
    count_weighted(data, discounts, threads, block);
  } else {
    block.count = block.moments.weight.hi;
  }
  return block;
}

void forget(Summary& summary) {
  Moments none(summary.moments.terms, summary.moments.targets);
  none.dropped = summary.moments.dropped;
  summary = {std::move(none), summary.length};
}

// A variable that has stopped varying fades until the solver would refuse it as too small.
// At that point it becomes the constant that it has long been.
void make_constant(Moments& moments, int variable) {
  for (int j = 0; j < moments.variables(); ++j) moments.cross.set(variable, j, {});
  const double mean = moments.mean[variable].hi;
  if (moments.weight.hi * mean * mean < Moments::kSmallest) moments.mean.set(variable, {});
}

}  // namespace

Summary summarise(const Data& data, double halflife, int threads) {
  if (halflife == kInfinity) {
    Summary whole{accumulate(data, threads), data.rows};
    whole.count = static_cast<double>(whole.moments.rows);
    return whole;
  }
  const auto rows_in = [&](double halflives) {
    return static_cast<std::int64_t>(std::clamp(halflives * halflife, 1.0, 0x1p62));
  };
  Summary total{Moments(data.terms(), data.targets())};
  try {
    if (const std::int64_t ancient = data.rows - rows_in(kHorizon); ancient > 0) {
      // These rows have no weight left, but their faults are still faults.
      total.moments.dropped = accumulate_roughly(slice(data, 0, ancient), threads).dropped;
      total.length = ancient;
    }
    while (total.length < data.rows) {
      const std::int64_t end = std::min(data.rows, total.length + rows_in(kBlockHalflives));
      const Summary block = summarise_block(slice(data, total.length, end), halflife, threads);
      total = join(std::move(total), block, halflife);
    }
  } catch (BadValue& bad) {
    if (bad.row >= 0) bad.row += total.length;
    throw;
  }
  return total;
}

Summary join(Summary older, const Summary& newer, double halflife) {
  Moments& moments = older.moments;
  std::vector<int> varied;
  if (halflife != kInfinity) {
    const Wide factor = discount(newer.length, halflife);
    older.count = (Wide{older.count} * factor).hi;
    if (older.count + newer.count < kLeastCount || older.count < Moments::kUnderflow) {
      forget(older);
    } else {
      for (int j = 0; j < moments.variables(); ++j) {
        const double gap = (newer.moments.mean[j] - moments.mean[j]).hi;
        const double squares = moments.cross(j, j).hi + moments.weight.hi * gap * gap;
        if (squares >= Moments::kSmallest) varied.push_back(j);
      }
      const double log_weight = moments.log_weight * factor.hi;
      moments.scale_weights(factor);
      moments.log_weight = log_weight;
    }
  }
  moments.merge(newer.moments);
  for (int j : varied) {
    if (moments.cross(j, j).hi < Moments::kSmallest) make_constant(moments, j);
  }
  older.length += newer.length;
  older.count += newer.count;
  return older;
}

}  // namespace gramian
