// The arrays that many fits are written to. Threads may write different fits at once.
#pragma once

#include <atomic>

#include "gramian/many/model.hpp"

namespace gramian {

struct Data;
struct Moments;
struct SolveOptions;

ManyModel many_model(const Data& data, const SolveOptions& options, bool stats,
                     std::int64_t min_rows);

// Figure f of the i-th of some fits is at values[f * figure_stride + i * fit_stride].
struct Figures {
  const double* values;
  std::ptrdiff_t figure_stride, fit_stride;
};

struct Results {
  ManyModel model;
  std::int64_t count = 0;
  // Each has a row for each fit. `bse` and `rsquared` are null without model.stats.
  Verdict* verdicts = nullptr;
  double *params = nullptr, *bse = nullptr, *rsquared = nullptr;
  // nobs is one or the other: the sums of frequency weights, or the counts of rows.
  double* weights = nullptr;
  std::int64_t* rows = nullptr;
  std::atomic<std::int64_t> ill_conditioned = 0;

  // Fits [first, first + fits), less those past the end.
  void write(Figures figures, std::int64_t first, int fits);
  // Solves the moments, unless they are not `wanted`. Throws BadValue.
  void solve(std::int64_t fit, Moments moments, bool wanted = true);
  // Leaves only nobs.
  void reject(std::int64_t fit);
};

}  // namespace gramian
