// The arrays that many fits are written to. Threads may write different fits at once.
#pragma once

#include <atomic>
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

struct Results {
  ManyModel model;
  std::int64_t count = 0;
  // Each has a row for each fit. `bse` and `rsquared` are null without model.stats.
  Verdict* verdicts = nullptr;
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
  // Leaves only nobs of fits [first, first + fits).
  void reject(std::int64_t first, std::int64_t fits = 1);

  // Of fits [first, end).
  std::int64_t count_doubtful(std::int64_t first, std::int64_t end) const;
  void list_doubtful(std::int64_t first, std::int64_t end, std::vector<std::int64_t>& list) const;

 private:
  std::int64_t next_doubtful(std::int64_t first, std::int64_t end) const;
};

}  // namespace gramian
