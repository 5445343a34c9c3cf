#include "gramian/many/targets.hpp"

#include "gramian/base/threads.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian {
namespace {

bool has_gaps(const Data& data) {
  const Data targets{data.rows, {}, data.y, {}, {}, true};
  TileReader reader(targets);
  for (std::int64_t first = 0; first < data.rows; first += reader.capacity()) {
    if (reader.load(first, reader.rows_from(first, data.rows)).tally.dropped > 0) return true;
  }
  return false;
}

// Targets share the work on the terms, but the lanes also sum their products with each other.
int most_together(int terms) {
  const int room = ManyModel::kMaxLaneVariables - terms;
  return room > 0 ? std::min(std::max(terms, 4), room) : terms;
}

}  // namespace

Data some_targets(const Data& data, int first, int count) {
  const auto targets = data.y.begin() + first;
  return {data.rows, data.x, {targets, targets + count}, data.weights, {}, data.drop_missing};
}

void fit_each_target(const Data& data, const ManyModel& model, const FitArrays& arrays, int threads,
                     const FitTargets& fit) {
  ManyResults common{arrays, model};
  if (model.terms < ManyModel::kMaxLaneVariables) {
    std::ranges::copy(roundings(data, model.intercept), common.model.rounding);
  }
  const int most = most_together(data.terms()), sets = ceil_div(data.targets(), most);
  // Many sets are shared out in runs, so that two threads seldom write to one cache line.
  const int runs = sets < 16 ? 1 : std::min(sets / 2, 32);
  const int workers =
      plan_threads(threads, runs, 10.0 * data.targets() * static_cast<double>(data.rows));
  const auto fit_together = [&](int first, int count) {
    ManyResults results = common;
    results.model.targets = count;
    results.first_target = first;
    try {
      fit(some_targets(data, first, count), workers > 1 ? 1 : threads, results);
    } catch (BadValue& fault) {
      if (fault.role == BadValue::Role::y) fault.column += first;
      throw;
    }
  };
  parallel_for(runs, workers, [&](int, std::int64_t run) {
    for (auto set = sets * run / runs; set < sets * (run + 1) / runs; ++set) {
      const int first = static_cast<int>(set) * most,
                count = std::min(most, data.targets() - first);
      if (count > 1 && data.drop_missing && has_gaps(some_targets(data, first, count))) {
        for (int y = first; y < first + count; ++y) fit_together(y, 1);
      } else {
        fit_together(first, count);
      }
    }
  });
}

}  // namespace gramian
