#include "gramian/many/forecast.hpp"

#include "gramian/base/threads.hpp"
#include "gramian/many/rows.hpp"
#include "gramian/many/targets.hpp"

namespace gramian {
namespace {

// One fit's view of one row's levels, as lacking_levels.hpp describes them.
struct RowLevels {
  std::span<const DummyTerms> categories;
  const std::int32_t* baselines;
  std::int64_t row;

  // Whether the row has a level that the fit lacked, and which has no term to say so.
  bool unseen() const {
    for (std::size_t k = 0; k < categories.size(); ++k) {
      if (categories[k].codes[row] < baselines[k]) return true;
    }
    return false;
  }
  // Whether a term has no coefficient only because its level became the baseline.
  bool is_baseline(int term) const {
    for (std::size_t k = 0; k < categories.size(); ++k) {
      if (categories[k].relative[term] && categories[k].levels[term] == baselines[k]) return true;
    }
    return false;
  }
};

// The sum is in double-double, so that a residual keeps its digits beside a large offset.
double evaluate(const Data& data, const ExactRows& from, int i, const double* params,
                bool intercept, double remainder, const RowLevels& levels) {
  const auto value = [&](int j) {
    return Wide{from.values[j * from.stride + i], from.low ? from.low[j * from.stride + i] : 0};
  };
  Wide sum = exact_sum(intercept ? params[0] : 0, remainder);
  for (int j = 0; j < data.terms(); ++j) {
    const double coefficient = params[intercept + j];
    if (std::isnan(coefficient) && (value(j).hi == 0 || levels.is_baseline(j))) continue;
    sum = loose_sum(sum, loose_product(Wide{coefficient}, value(j)));
  }
  return data.y.empty() ? sum.hi + sum.lo : (value(data.terms()) - exact_sum(sum.hi, sum.lo)).hi;
}

}  // namespace

void forecast(const Data& data, const FitArrays& arrays, bool intercept, const std::int64_t* fits,
              double* out, int threads) {
  constexpr std::int64_t kTask = 16 * ExactReader::kRows;
  const int targets = arrays.targets, parameters = data.terms() + intercept;
  const std::int64_t tasks = ceil_div(data.rows, kTask);
  const double cost = 5.0 * parameters * targets * static_cast<double>(data.rows);
  parallel_for(tasks, plan_threads(threads, tasks, cost), [&](int, std::int64_t task) {
    const std::int64_t end = std::min((task + 1) * kTask, data.rows);
    for (int y = 0; y < targets; ++y) {
      ExactReader reader(data.y.empty() ? data : some_targets(data, y, 1));
      for (std::int64_t first = task * kTask; first < end; first += ExactReader::kRows) {
        const auto count =
            static_cast<int>(std::min<std::int64_t>(ExactReader::kRows, end - first));
        const ExactRows from = reader.load(first, count);
        for (int i = 0; i < count; ++i) {
          const std::int64_t row = first + i, slot = fits[row] * targets + y;
          double& result = out[row * targets + y] = kNaN;
          if (fits[row] < 0 || from.weights[i] == 0 || arrays.statuses[slot] != FitStatus::ok)
            continue;
          const RowLevels levels{arrays.categories,
                                 arrays.baselines + slot * std::ssize(arrays.categories), row};
          if (levels.unseen()) continue;
          result = evaluate(data, from, i, arrays.params + slot * parameters, intercept,
                            arrays.remainders ? arrays.remainders[slot] : 0, levels);
        }
      }
    }
  });
}

}  // namespace gramian
