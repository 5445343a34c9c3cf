// The arrays that many fits are written to. Threads may write different fits at once.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "gramian/many/model.hpp"

namespace gramian {

struct Data;
struct Moments;
struct SolveOptions;

// For each term, the relative size of the errors that it may hold.
std::vector<double> roundings(const Data& data, bool intercept);

ManyModel many_model(const Data& data, const SolveOptions& options, bool stats,
                     std::int64_t min_rows);

// The terms that hold the dummies of one category, alone or as a factor.
struct DummyTerms {
  const std::int32_t* codes;  // Each row's level.
  std::vector<int> levels;    // For each term, the level whose dummy it holds, or -1.
  // For each term, whether it is measured from level 0, which has no term of its kind.
  std::vector<bool> relative;
};

struct ManyResults {
  ManyModel model;
  std::int64_t count = 0;
  std::vector<DummyTerms> categories;  // A fit may lack some of their levels.
  // Each has a row for each fit. `bse` and `rsquared` are null without model.stats.
  FitStatus* statuses = nullptr;
  double *params = nullptr, *bse = nullptr, *rsquared = nullptr;
  // nobs is one or the other: the sums of frequency weights, or the counts of rows.
  // Both are null if the caller knows it.
  double* weights = nullptr;
  std::int64_t* rows = nullptr;
  std::atomic<std::int64_t> ill_conditioned = 0;

  // Fits [first, first + fits), less those past the end. Figure f of the i-th of them is at
  // figures[f * figure_stride + i * fit_stride].
  void write(const double* figures, int figure_stride, int fit_stride, std::int64_t first,
             int fits);
  // Solves the moments, unless they are not `wanted`. Throws BadValue.
  void solve(std::int64_t fit, Moments moments, bool wanted = true);
  // The same for moments of the `kept` terms alone. The others' figures are NaN.
  void solve_terms(std::int64_t fit, Moments moments, std::span<const int> kept);
  // Leaves only nobs of fits [first, first + fits).
  void reject(std::int64_t first, std::int64_t fits = 1);

  // Of fits [first, end).
  std::vector<std::int64_t> without_fit(std::int64_t first, std::int64_t end) const;
  std::int64_t count_doubtful(std::int64_t first, std::int64_t end) const;
  void list_doubtful(std::int64_t first, std::int64_t end, std::vector<std::int64_t>& list) const;

 private:
  std::int64_t next_doubtful(std::int64_t first, std::int64_t end) const;
};

}  // namespace gramian
