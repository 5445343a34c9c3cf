// Robust fits: each method is a choice of criteria for the sampling and reweighting loops.
#pragma once

#include "gramian/robust/weighted_rows.hpp"

namespace gramian::robust {

enum class Method { huber, bisquare, mm, lts, lmeds, ransac };

struct Options {
  Method method = Method::mm;
  bool intercept = true;
  int degree = 0;        // Of a polynomial in the one predictor; else 0.
  double threshold = 0;  // For inliers; 0 derives it from the scale.
  std::int64_t h = 0;    // The rows that lts and lmeds cover; 0 gives the best breakdown point.
  std::uint64_t seed = 0;
  int threads = 0;
};

struct Result {
  std::optional<Solution> solution;  // Least squares under the final weights.
  Matrix raw_params;                 // The search's own optimum, before the last reweighting.
  double objective = 0, scale = 0, threshold = 0;
  std::int64_t rows = 0, h = 0;
  int steps = 0;
  bool converged = false;
  // Target y's parameters have the covariance (deviation[y] R)(deviation[y] R)'.
  Matrix covariance_root;
  std::vector<double> deviation;
  double df_resid = 0;
};

// Leaves each row's weight, from 0 to 1, in the workspace, and whether it is an inlier in
// `flags`. `data` has no basis. Throws BadValue, and std::invalid_argument if it finds no fit.
Result fit(Data data, const Options& options, Workspace space, Flags flags);

}  // namespace gramian::robust
