// The arrays that many fits are written to. Threads may write different fits at once.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "gramian/many/model.hpp"

namespace gramian {

struct Data;
struct Moments;

// For each term, the relative size of the errors that it may hold.
std::vector<double> roundings(const Data& data, bool intercept);

// The terms that hold the dummies of one category, alone or as a factor.
struct DummyTerms {
  const std::int32_t* codes;  // Each row's level.
  std::vector<int> levels;    // For each term, the level whose dummy it holds, or -1.
  // For each term, whether it is measured from level 0, which has no term of its kind.
  std::vector<bool> relative;
};

// Each array has a row for each group or window, and in it a slot for each target.
struct FitArrays {
  int targets = 0;
  std::span<const DummyTerms> categories;  // A fit may lack some of their levels.
  FitStatus* statuses = nullptr;
  double *params = nullptr, *bse = nullptr, *rsquared = nullptr;  // The last two may be null.
  // These start as zeros, and most data leaves them untouched. Null if all are known to be 0.
  double* remainders = nullptr;
  std::atomic<bool>* has_remainders = nullptr;
  // nobs is one or the other: a sum of frequencies or discounts, or a count of rows.
  // Both are null if the caller knows it.
  double* weights = nullptr;
  std::int64_t* rows = nullptr;
  // For each category, the level that takes the place of a baseline that the fit lacks. Else 0.
  std::int32_t* baselines = nullptr;
  std::atomic<std::int64_t>* ill_conditioned = nullptr;
};

// The fits of model.targets neighbouring targets, which have the same rows.
struct ManyResults : FitArrays {
  static constexpr int kMostAtOnce = 256;

  ManyModel model;
  int first_target = 0;
  const std::int64_t* order = nullptr;  // Each fit's row of the arrays, unless that is its number.

  std::int64_t slot(std::int64_t fit) const {
    return (order ? order[fit] : fit) * targets + first_target;
  }
  FitStatus status(std::int64_t fit) const { return statuses[slot(fit)]; }

  // Figure f of fit origin + fits[i] is figures[f * stride + i]. Negative entries are skipped,
  // and `size` is at most kMostAtOnce. Returns how many of the fits are doubtful.
  int write(const double* figures, int stride, const std::int32_t* fits, int size,
            std::int64_t origin = 0);
  // Solves the moments, unless they are not `wanted`. `count` replaces their number of rows as
  // nobs. Throws BadValue.
  void solve(std::int64_t fit, Moments moments, double count, bool wanted = true);
  // The same for moments of the `kept` terms alone, but leaves nobs. The others' figures are NaN.
  void solve_terms(std::int64_t fit, Moments moments, double count, std::span<const int> kept);
  void put_remainder(std::int64_t at, double remainder);
  // Leaves only nobs.
  void reject(std::int64_t fit);

  // Appends those of fits [first, end) that have this status.
  void list(FitStatus status, std::int64_t first, std::int64_t end,
            std::vector<std::int64_t>& fits) const;
};

}  // namespace gramian
