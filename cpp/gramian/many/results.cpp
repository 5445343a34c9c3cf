#include "gramian/many/results.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "gramian/solve/solution.hpp"

namespace gramian {
namespace {

constexpr double kZeros[ManyResults::kMostAtOnce]{};

double remainder_of(const Solution& solution, int y) {
  const Moments& moments = *solution.moments;
  const WideArray& centre = solution.predictor.centre;
  const int first = solution.options.intercept;
  Wide rest = centre[moments.terms + y] - Wide{first ? solution.params[y][0] : 0};
  for (int j = 0; j < moments.terms; ++j) rest -= Wide{solution.params[y][first + j]} * centre[j];
  const double variance = moments.cross.diagonal(moments.terms + y).hi / moments.weight.hi;
  return std::abs(rest.hi) > kNegligibleShare * std::sqrt(variance) ? rest.hi : 0;
}

}  // namespace

std::vector<double> roundings(const Data& data, bool intercept) {
  std::vector<double> each(data.x.size());
  std::ranges::transform(data.x, each.begin(), &Column::rounding);
  // Without an intercept, the noise of any one term may pass into all the others.
  if (!intercept && !each.empty()) std::ranges::fill(each, 2 * std::ranges::max(each));
  return each;
}

int ManyResults::write(const double* figures, int stride, const std::int32_t* fits, int size,
                       std::int64_t origin) {
  std::int64_t slots[kMostAtOnce];
  int places[kMostAtOnce], count = 0, doubtful = 0;
  const double* const codes = figures + ManyModel::kStatus * stride;
  for (int i = 0; i < size; ++i) {
    if (fits[i] < 0) continue;
    doubtful += codes[i] == static_cast<double>(FitStatus::doubtful);
    places[count] = i;
    slots[count++] = slot(origin + fits[i]);
  }
  // Neighbouring slots get one figure each, or with a `step` of 0 the same one.
  const auto copy = [&, count]<class T>(int figure, int step, int width, T* array) {
    // The processor foresees neither scattered slots, nor as many streams as there are lanes. Those
    // of a stream are asked for a call ahead, and an odd step visits every lane.
    const auto start = reinterpret_cast<std::uintptr_t>(array);
    const std::int64_t ahead = order ? 0 : 32 * targets;
    for (int i = 0; i < count; i += order || width * targets > 2 ? 1 : 3) {
      __builtin_prefetch(reinterpret_cast<void*>(start + (slots[i] + ahead) * width * sizeof(T)),
                         1);
    }
    for (int j = 0; j < model.targets * width; ++j) {
      const double* const from = figures + (figure + j * step) * stride;
#pragma GCC unroll 4
      for (int i = 0; i < count; ++i) array[slots[i] * width + j] = static_cast<T>(from[places[i]]);
    }
  };
  copy(ManyModel::kStatus, 0, 1, reinterpret_cast<std::uint8_t*>(statuses));
  if (weights) copy(ManyModel::kNobs, 0, 1, weights);
  if (rows) copy(ManyModel::kNobs, 0, 1, rows);
  copy(ManyModel::kParams, 1, model.parameters(), params);
  // Most data has none, and then their pages are never touched.
  for (int y = 0; y < model.targets; ++y) {
    const double* const from = figures + (model.first_remainder() + y) * stride;
    if (!*has_remainders && std::memcmp(from, kZeros, size * sizeof(double)) == 0) continue;
    for (int i = 0; i < count; ++i) {
      const bool ok = codes[places[i]] == static_cast<double>(FitStatus::ok);
      if (ok) put_remainder(slots[i] + y, from[places[i]]);
    }
  }
  if (model.stats) {
    copy(model.first_bse(), 1, model.parameters(), bse);
    copy(model.first_rsquared(), 1, 1, rsquared);
  }
  return doubtful;
}

void ManyResults::solve(std::int64_t fit, Moments moments, double count, bool wanted) {
  const double nobs = model.frequency ? moments.weight.hi : count;
  if (weights) std::fill_n(weights + slot(fit), model.targets, nobs);
  if (rows) std::fill_n(rows + slot(fit), model.targets, moments.rows);
  if (!wanted || moments.rows < model.least_rows()) return reject(fit);
  std::vector<int> terms(model.terms);
  std::iota(terms.begin(), terms.end(), 0);
  solve_terms(fit, std::move(moments), count, terms);
}

void ManyResults::solve_terms(std::int64_t fit, Moments moments, double count,
                              std::span<const int> kept) {
  reject(fit);
  if (moments.rows < model.min_rows) return;
  SolveOptions options{model.intercept, model.ridge, model.frequency};
  if (!model.frequency) options.nobs = count;
  const Solution solution(std::make_shared<Moments>(std::move(moments)), options);
  if (solution.rank < solution.parameters()) return;
  std::fill_n(statuses + slot(fit), model.targets, FitStatus::ok);
  if (solution.ill_conditioned) *ill_conditioned += model.targets;
  const auto put = [&](const Matrix& figures, double* array) {
    const int first = model.intercept;
    for (int y = 0; y < model.targets; ++y) {
      double* const row = array + (slot(fit) + y) * model.parameters();
      if (model.intercept) row[0] = figures[y][0];
      for (int j = 0; j < std::ssize(kept); ++j) row[first + kept[j]] = figures[y][first + j];
    }
  };
  put(solution.params, params);
  for (int y = 0; y < model.targets; ++y) {
    put_remainder(slot(fit) + y, remainder_of(solution, y));
  }
  if (!model.stats) return;
  put(solution.standard_errors(), bse);
  for (int y = 0; y < model.targets; ++y) rsquared[slot(fit) + y] = solution.rsquared(y);
}

void ManyResults::put_remainder(std::int64_t at, double remainder) {
  if (remainder != 0 && !*has_remainders) *has_remainders = true;
  if (*has_remainders) remainders[at] = remainder;
}

void ManyResults::reject(std::int64_t fit) {
  const std::int64_t at = slot(fit);
  const int width = model.parameters();
  std::fill_n(statuses + at, model.targets, FitStatus::no_fit);
  std::fill_n(params + at * width, model.targets * width, kNaN);
  if (!model.stats) return;
  std::fill_n(bse + at * width, model.targets * width, kNaN);
  std::fill_n(rsquared + at, model.targets, kNaN);
}

void ManyResults::list(FitStatus wanted, std::int64_t first, std::int64_t end,
                       std::vector<std::int64_t>& fits) const {
  for (std::int64_t fit = first; fit < end; ++fit) {
    if (status(fit) == wanted) fits.push_back(fit);
  }
}

}  // namespace gramian
