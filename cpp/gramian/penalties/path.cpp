#include "gramian/penalties/path.hpp"

#include <algorithm>

#include "gramian/input/element.hpp"
#include "gramian/input/scan.hpp"
#include "gramian/penalties/active_set.hpp"
#include "gramian/penalties/folds.hpp"
#include "gramian/solve/dual.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian {
namespace {

// Fits one training set for each penalty in turn.
class Tracer {
 public:
  Tracer(std::shared_ptr<const Moments> moments, std::vector<Penalty> penalties, bool intercept,
         int threads)
      : moments_(std::move(moments)),
        penalties_(std::move(penalties)),
        intercept_(intercept),
        threads_(threads) {
    check_solvable(*moments_);
    sets_.reserve(moments_->targets);
    std::vector<double> ridges;
    for (const Penalty& penalty : penalties_) {
      if (penalty.selects() || penalty.ridge == 0) break;
      ridges.push_back(penalty.ridge);
    }
    if (ridges.empty()) return;
    by_rows_ = regress_by_rows(*moments_, intercept, ridges, penalties_[0].standardize, threads);
  }

  // The coefficients of each target.
  std::vector<WideArray> fit(int index) {
    const Moments& m = *moments_;
    const Penalty& penalty = penalties_[index];
    std::vector<WideArray> fits;
    if (index < std::ssize(by_rows_) && !by_rows_[index].empty()) {
      for (Regression& found : by_rows_[index]) fits.push_back(std::move(found.coefficients));
      return fits;
    }
    if (penalty.selects()) {
      for (int y = 0; y < m.targets; ++y) {
        if (y == std::ssize(sets_)) sets_.emplace_back(m, y, intercept_, threads_);
        fits.push_back(sets_[y].solve(penalty).coefficients);
      }
      return fits;
    }
    const Solution ridge(moments_, {.intercept = intercept_,
                                    .ridge = penalty.ridge,
                                    .threads = threads_,
                                    .standardize = penalty.standardize});
    for (int y = 0; y < m.targets; ++y) {
      std::copy_n(ridge.predictor.slopes[y], m.terms, fits.emplace_back(m.terms).begin().hi);
    }
    return fits;
  }

  Wide intercept(int target, const WideArray& b) const {
    if (!intercept_) return {};
    return moments_->mean[moments_->terms + target] -
           dot(moments_->mean.begin(), b.begin(), b.size());
  }

 private:
  std::shared_ptr<const Moments> moments_;
  std::vector<Penalty> penalties_;
  bool intercept_;
  int threads_;
  std::vector<ActiveSet> sets_;
  std::vector<std::vector<Regression>> by_rows_;  // Ridges of few rows share most of their work.
};

double squared_errors(Residual& residual, Wide weight, const WideArray& b, Wide intercept) {
  std::vector<int> terms;
  WideArray nonzero(b.size());
  for (int j = 0; j < b.size(); ++j) {
    if (b[j].hi == 0) continue;
    nonzero.set(std::ssize(terms), b[j]);
    terms.push_back(j);
  }
  residual.set(terms, nonzero.begin());
  return residual.centred_squares().hi + weight.hi * square((residual.mean() - intercept).hi);
}

Matrix trace(std::span<const std::shared_ptr<const Moments>> parts, const Split& split,
             std::span<const Penalty> penalties, bool intercept, int threads) {
  std::vector<const Moments*> training;
  for (const int part : split.training) training.push_back(parts[part].get());
  std::vector<Penalty> scaled(penalties.begin(), penalties.end());
  for (Penalty& penalty : scaled) {
    penalty.ridge *= split.factor;
    penalty.lasso *= split.factor;
  }
  Tracer tracer(training.size() == 1 ? parts[split.training[0]]
                                     : std::make_shared<Moments>(merged(training, threads)),
                std::move(scaled), intercept, threads);
  const int terms = parts[0]->terms, targets = parts[0]->targets;
  const int count = static_cast<int>(penalties.size());
  const Moments* const testing = split.testing < 0 ? nullptr : parts[split.testing].get();
  std::vector<Residual> held_out;
  for (int y = 0; testing && y < targets; ++y) held_out.emplace_back(*testing, y, true);

  Matrix result = testing ? Matrix(count, targets) : Matrix(count * targets, 1 + terms);
  for (int k = 0; k < count; ++k) {
    const std::vector<WideArray> fits = tracer.fit(k);
    for (int y = 0; y < targets; ++y) {
      const Wide constant = tracer.intercept(y, fits[y]);
      if (testing) {
        result[k][y] = squared_errors(held_out[y], testing->weight, fits[y], constant);
      } else {
        result[k * targets + y][0] = constant.hi;
        std::copy_n(fits[y].begin().hi, terms, result[k * targets + y] + 1);
      }
    }
  }
  return result;
}

}  // namespace

double zeroing_lasso(const Moments& moments, bool intercept, const Penalty& penalty) {
  check_solvable(moments);
  double most = 0;
  for (int y = 0; y < moments.targets; ++y) {
    Residual target(moments, y, intercept);
    target.set({}, {});
    for (int j = 0; j < moments.terms; ++j) {
      const double pull = 2 * target.product_with(j).hi / penalty.scale(moments, j).hi;
      most = std::max(most, penalty.positive ? pull : std::abs(pull));
    }
  }
  return most;
}

std::vector<Matrix> trace_paths(std::span<const std::shared_ptr<const Moments>> parts,
                                std::span<const Split> splits, std::span<const Penalty> penalties,
                                bool intercept, int threads) {
  std::vector<Matrix> results(splits.size());
  const double cost = (2000 + 2 * square(parts[0]->terms)) * penalties.size();
  for_each_index(static_cast<int>(splits.size()), cost, threads, [&](int k) {
    results[k] = trace(parts, splits[k], penalties, intercept, splits.size() == 1 ? threads : 1);
  });
  return results;
}

std::vector<double> LeaveOneOut::sum(const Data& data, WideIn means, double* errors,
                                     int threads) const {
  const int count = residuals.rows(), targets = data.targets(), width = axes.rows();
  const CombineKernels& kernels = combine_kernels();
  const auto sum_chunk = [&](TileReader& reader, std::int64_t begin, std::int64_t end) {
    std::vector<double> sums(count);
    Array<double> space;
    reader.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      space.resize(tile.stride * (width + shrinkage.rows() + count));
      Tile terms = tile, along = tile, leverages = tile, misses = tile;
      terms.columns = axes.columns();
      along.values = space.data();
      along.columns = width;
      leverages.values = along.column(width);
      leverages.columns = shrinkage.rows();
      misses.values = leverages.column(leverages.columns);
      misses.columns = count;
      kernels.transform(terms, axes[0], along);
      for (int j = 0; j < width; ++j) {
        double* const column = along.column(j);
        for (int i = 0; i < tile.padded_rows; ++i) column[i] *= column[i];
      }
      kernels.transform(along, shrinkage[0], leverages);
      kernels.transform(tile, residuals[0], misses);
      for (int k = 0; k < count; ++k) {
        double* const miss = misses.column(k);
        const double* const leverage = leverages.column(k / targets);
        for (int i = 0; i < tile.padded_rows; ++i) {
          miss[i] /= leverage[i] < kMostLeverage ? 1 - leverage[i] : kNaN;
        }
        sums[k] += residual_kernels().plain_dot(miss, miss, tile.padded_rows);
        for (int i = 0; errors && i < tile.rows; ++i) errors[(first + i) * count + k] = miss[i];
      }
    });
    return sums;
  };
  std::vector<double> total(count);
  Scan(data, means, 0.03 * width * (width + 2 * count), threads)
      .reduce(sum_chunk, [&](const std::vector<double>& sums) {
        for (int k = 0; k < count; ++k) total[k] += sums[k];
      });
  return total;
}

}  // namespace gramian
