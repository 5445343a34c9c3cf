#include "gramian/sgd/sparse_rows.hpp"

#include "gramian/sgd/sparse_walk.hpp"

namespace gramian::sgd {
namespace {

double row_cost_of(const SparseData& data) {
  return 5 + 1.5 * static_cast<double>(data.entries) / static_cast<double>(data.rest.rows + 1);
}

double level_of(const SplitCentre& centre, const double* coef) {
  return dot(centre.offset, {coef, centre.offset.size()});
}

void add(Sums& sums, double root, double deviation) {
  const double value = root * deviation;
  sums.sum += root * value;
  sums.squares += value * value;
  sums.peak = std::max(sums.peak, std::abs(value));
}

class SparseRows : public Rows {
 public:
  SparseRows(const SparseData& data, int threads)
      : Rows(data.rest.rows, data.columns, row_cost_of(data), threads),
        data_(data),
        full_(full_columns(data)) {}

  WideArray sample() const override {
    WideArray values(terms + 1);
    SparseReader reader(data_);
    for (std::int64_t i = 0; i < count; ++i) {
      const Row row = reader.at(i, count);
      if (row.weight == 0) continue;
      for (int k = 0; k < row.size; ++k) values.set(row.indices[k], {row.values[k]});
      values.set(terms, data_.rest.y[0].at(i));
      break;
    }
    return values;
  }

  Summary summarise(WideArray near) const override {
    const SplitCentre split(data_, full_, near.begin());
    const auto add_rows = [&](Survey& part, std::int64_t begin, std::int64_t end) {
      SparseReader reader(data_, &split);
      reader.for_each_row({begin, end}, [&](const Row& row, std::int64_t) {
        const double root = std::sqrt(row.weight);
        for (int k = 0; k < row.size; ++k) {
          __builtin_prefetch(&part.sums[row.indices[k + SparseReader::kAhead]]);
          add(part.sums[row.indices[k]], root, row.values[k]);
        }
        add(part.sums[terms], root, row.y);
        part.tally += {.rows = 1, .weight = row.weight};
      });
      part.tally.dropped = reader.dropped();
    };
    Vector rounding(terms + 1, data_.values.rounding());
    rounding[terms] = data_.rest.y[0].rounding();
    const Survey survey = total(no_survey(), 12, add_rows);
    for (int j = 0; j < terms; ++j) near.set(j, full_.empty() ? Wide{} : split.shift[j]);
    return {survey, std::move(near), std::move(rounding)};
  }

  Slope slope(const WideArray& centre, const Vector& coef, bool with_y) const override {
    const SplitCentre split(data_, full_, centre.begin());
    const double level = level_of(split, coef.data());
    return total(no_slope(), 4, [&](Slope& part, std::int64_t begin, std::int64_t end) {
      SparseReader reader(data_, &split);
      double pull = 0, loss = 0;
      reader.for_each_row({begin, end}, [&](const Row& row, std::int64_t) {
        const double residual = dot(row, coef.data()) - level - (with_y ? row.y : 0);
        add_multiple(row, row.weight * residual, part.gradient.data());
        pull += row.weight * residual;
        loss += row.weight * residual * residual;
      });
      part.loss = loss;
      for (int j = 0; j < terms; ++j) part.gradient[j] -= pull * split.offset[j];
    });
  }

  void walk(const WideArray& centre, const Steps& steps, const Order& order, Block positions,
            Walk& walk) const override {
    sparse_walk(data_, {data_, full_, centre.begin()}, steps, order, positions, walk);
  }

  std::unique_ptr<Cursor> cursor() const override { return std::make_unique<SparseReader>(data_); }

  std::int64_t usual_batch(std::int64_t) const override { return 1; }
  std::int64_t block_rows(std::int64_t batch) const override {
    return round_up(std::clamp<std::int64_t>(count / 4096, 1, SparseReader::kBlockRows), batch);
  }
  double batch_curvature(double length, std::int64_t batch) const override {
    return (length + 1) * static_cast<double>(batch);
  }

 private:
  const SparseData& data_;
  std::vector<int> full_;
};

}  // namespace

std::unique_ptr<Rows> sparse_rows(const SparseData& data, int threads) {
  return std::make_unique<SparseRows>(data, threads);
}

void evaluate(const Predictor& predictor, const SparseData& data, double* out, int threads) {
  const int targets = predictor.slopes.rows();
  const bool residuals = data.rest.targets() > 0;
  if (data.columns != predictor.slopes.columns() ||
      (residuals && (targets != 1 || data.rest.targets() != 1))) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  const SplitCentre split(data, full_columns(data), predictor.centre.begin());
  Vector levels(targets);
  for (int y = 0; y < targets; ++y) {
    const double level = residuals ? 0 : predictor.centre[data.columns + y].hi;
    levels[y] = level - level_of(split, predictor.slopes[y]);
  }
  const Chunks chunks(data.rest.rows, targets * row_cost_of(data));
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    const Block block{chunks.begin(chunk), chunks.end(chunk)};
    std::fill(out + block.begin * targets, out + block.end * targets, kNaN);
    SparseReader(data, &split).for_each_row(block, [&](const Row& row, std::int64_t i) {
      for (int y = 0; y < targets; ++y) {
        const double fitted = dot(row, predictor.slopes[y]) + levels[y];
        out[i * targets + y] = residuals ? row.y - fitted : fitted;
      }
    });
  });
}

}  // namespace gramian::sgd
