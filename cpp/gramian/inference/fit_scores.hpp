// What a least-squares fit gives to a sandwich: score rows, residuals and the bread.
#pragma once

#include "gramian/inference/covariance.hpp"
#include "gramian/keys/key_coder.hpp"

namespace gramian {

// Of the score rows. `cheapest` are the design's own columns, wherever they promise enough digits.
enum class ScoreAxes { cheapest, whitened, parameters };

// Whether a whitening by level can give this covariance, and more quickly than all the dummies.
bool suits_levels(const Whitening& whitening, int lags);

SandwichPlan plan_scores(const Whitening& whitening, CovKind kind, int lags, ScoreAxes coordinates);

struct Clusters {
  const KeyCoder* coder = nullptr;  // No row that counts may lack a key.
  // For each cluster, the one that it is summed as, or -1 to leave it out; or empty.
  std::span<const std::int32_t> groups;
  bool probed = false;  // Whether to sum the probe of blind.hpp however many the clusters are.
};

// Clusters have the places of their codes. Without clusters, all the blind directions are found.
Sandwich sum_scores(const Whitening& whitening, const Data& data, CovKind kind, int lags,
                    ScoreAxes coordinates, const Clusters& clusters, int threads);

// About the memory that the sums for CR3 take: see ClusterGram.
double jackknife_bytes(const Whitening& whitening, std::int64_t clusters);

Bread bread_of(const Whitening& whitening);

// A row of leverage 1 has no residual but its rounding, which is below this many sigmas.
constexpr double kFittedBelow = 1e-4;

// Whether a row with this root of its weight counts, and is not repeated by a frequency.
inline bool is_one_row(const Whitening& whitening, double root) {
  return root != 0 && !(whitening.solution.options.frequency && root > 1);
}

}  // namespace gramian
