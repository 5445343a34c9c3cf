#include "gramian/many/results.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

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

void ManyResults::write(const double* figures, int figure_stride, int fit_stride,
                        std::int64_t first, int fits) {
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
  copy(ManyModel::kStatus, 1, reinterpret_cast<std::uint8_t*>(statuses));
  if (weights) copy(ManyModel::kNobs, 1, weights);
  if (rows) copy(ManyModel::kNobs, 1, rows);
  copy(ManyModel::kParams, width, params);
  if (!model.stats) return;
  copy(model.first_bse(), width, bse);
  copy(model.first_rsquared(), model.targets, rsquared);
}

void ManyResults::solve(std::int64_t fit, Moments moments, bool wanted) {
  if (weights) weights[fit] = moments.weight.hi;
  if (rows) rows[fit] = moments.rows;
  if (!wanted || moments.rows < model.least_rows()) return reject(fit);
  std::vector<int> terms(model.terms);
  std::iota(terms.begin(), terms.end(), 0);
  solve_terms(fit, std::move(moments), terms);
}

void ManyResults::solve_terms(std::int64_t fit, Moments moments, std::span<const int> kept) {
  reject(fit);
  if (moments.rows < model.min_rows) return;
  const Solution solution(std::make_shared<Moments>(std::move(moments)),
                          {model.intercept, model.ridge, model.frequency});
  if (solution.rank < solution.parameters()) return;
  statuses[fit] = FitStatus::ok;
  if (solution.ill_conditioned) ++ill_conditioned;
  const auto put = [&](const Matrix& figures, double* array) {
    const int first = model.intercept;
    for (int y = 0; y < model.targets; ++y) {
      double* const row = array + (fit * model.targets + y) * model.parameters();
      if (model.intercept) row[0] = figures[y][0];
      for (int j = 0; j < std::ssize(kept); ++j) row[first + kept[j]] = figures[y][first + j];
    }
  };
  put(solution.params, params);
  if (!model.stats) return;
  put(solution.standard_errors(), bse);
  for (int y = 0; y < model.targets; ++y) rsquared[fit * model.targets + y] = solution.rsquared(y);
}

void ManyResults::reject(std::int64_t first, std::int64_t fits) {
  const int width = model.targets * model.parameters();
  std::fill_n(statuses + first, fits, FitStatus::no_fit);
  std::fill_n(params + first * width, fits * width, kNaN);
  if (!model.stats) return;
  std::fill_n(bse + first * width, fits * width, kNaN);
  std::fill_n(rsquared + first * model.targets, fits * model.targets, kNaN);
}

std::vector<std::int64_t> ManyResults::without_fit(std::int64_t first, std::int64_t end) const {
  std::vector<std::int64_t> fits;
  for (std::int64_t fit = first; fit < end; ++fit) {
    if (statuses[fit] == FitStatus::no_fit) fits.push_back(fit);
  }
  return fits;
}

std::int64_t ManyResults::next_doubtful(std::int64_t first, std::int64_t end) const {
  const void* found =
      std::memchr(statuses + first, static_cast<int>(FitStatus::doubtful), end - first);
  return found ? static_cast<const FitStatus*>(found) - statuses : end;
}

std::int64_t ManyResults::count_doubtful(std::int64_t first, std::int64_t end) const {
  return std::count(statuses + next_doubtful(first, end), statuses + end, FitStatus::doubtful);
}

void ManyResults::list_doubtful(std::int64_t first, std::int64_t end,
                                std::vector<std::int64_t>& list) const {
  while ((first = next_doubtful(first, end)) < end) list.push_back(first++);
}

}  // namespace gramian
