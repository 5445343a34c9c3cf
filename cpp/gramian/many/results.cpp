#include "gramian/many/results.hpp"

#include <algorithm>
#include <cstring>

#include "gramian/solve/solution.hpp"

namespace gramian {

std::vector<double> roundings(const Data& data, bool intercept) {
  std::vector<double> each(data.x.size());
  std::ranges::transform(data.x, each.begin(), &Column::rounding);
  // Without an intercept, the noise of any one term may pass into all the others.
  if (!intercept && !each.empty()) std::ranges::fill(each, 2 * std::ranges::max(each));
  return each;
}

ManyModel many_model(const Data& data, const SolveOptions& options, bool stats,
                     std::int64_t min_rows) {
  ManyModel model{data.terms(), data.targets(), options.intercept, options.frequency,
                  stats,        options.ridge,  min_rows};
  if (model.suits_lanes()) std::ranges::copy(roundings(data, model.intercept), model.rounding);
  return model;
}

void Results::write(const double* figures, int figure_stride, int fit_stride, std::int64_t first,
                    int fits) {
  const std::int64_t kept = std::min<std::int64_t>(fits, count - first);
  if (kept <= 0) return;
  const std::int64_t next = first + kept, after = std::min(next + kept, count);
  const auto copy = [=]<class T>(int figure, int width, T* array) {
    // The processor does not follow as many streams as there are lanes and arrays.
    for (std::int64_t k = next * width; k < after * width; k += 64 / sizeof(T)) {
      __builtin_prefetch(array + k, 1);
    }
    for (int j = 0; j < width; ++j) {
      const double* from = figures + (figure + j) * figure_stride;
      T* to = array + first * width + j;
#pragma GCC unroll 4
      for (std::int64_t i = 0; i < kept; ++i) {
        to[i * width] = static_cast<T>(from[i * fit_stride]);
      }
    }
  };
  const int width = model.targets * model.parameters();
  copy(ManyModel::kVerdict, 1, reinterpret_cast<std::uint8_t*>(verdicts));
  if (weights) copy(ManyModel::kNobs, 1, weights);
  if (rows) copy(ManyModel::kNobs, 1, rows);
  copy(ManyModel::kParams, width, params);
  if (!model.stats) return;
  copy(model.first_bse(), width, bse);
  copy(model.first_rsquared(), model.targets, rsquared);
}

void Results::solve(std::int64_t fit, Moments moments, bool wanted) {
  if (weights) weights[fit] = moments.weight.hi;
  if (rows) rows[fit] = moments.rows;
  if (!wanted || moments.rows < model.least_rows()) return reject(fit);
  const Solution solution(std::make_shared<Moments>(std::move(moments)),
                          {model.intercept, model.ridge, model.frequency});
  if (solution.rank < model.parameters()) return reject(fit);
  verdicts[fit] = Verdict::ok;
  if (solution.ill_conditioned) ++ill_conditioned;
  const int width = model.targets * model.parameters();
  std::copy_n(solution.params[0], width, params + fit * width);
  if (!model.stats) return;
  std::copy_n(solution.standard_errors()[0], width, bse + fit * width);
  for (int y = 0; y < model.targets; ++y) rsquared[fit * model.targets + y] = solution.rsquared(y);
}

void Results::reject(std::int64_t first, std::int64_t fits) {
  const int width = model.targets * model.parameters();
  std::fill_n(verdicts + first, fits, Verdict::no_fit);
  std::fill_n(params + first * width, fits * width, kNaN);
  if (!model.stats) return;
  std::fill_n(bse + first * width, fits * width, kNaN);
  std::fill_n(rsquared + first * model.targets, fits * model.targets, kNaN);
}

std::int64_t Results::next_doubtful(std::int64_t first, std::int64_t end) const {
  const void* found =
      std::memchr(verdicts + first, static_cast<int>(Verdict::doubtful), end - first);
  return found ? static_cast<const Verdict*>(found) - verdicts : end;
}

std::int64_t Results::count_doubtful(std::int64_t first, std::int64_t end) const {
  return std::count(verdicts + next_doubtful(first, end), verdicts + end, Verdict::doubtful);
}

void Results::list_doubtful(std::int64_t first, std::int64_t end,
                            std::vector<std::int64_t>& list) const {
  while ((first = next_doubtful(first, end)) < end) list.push_back(first++);
}

}  // namespace gramian
