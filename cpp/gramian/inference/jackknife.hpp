// The cluster jackknife, without a fit for each cluster.
//
// In whitened coordinates the Gram matrix is the identity. If a cluster's part of it is H and its
// scores sum to s, then leaving the cluster out moves the estimate by -(I - H)^-1 s. Where I - H is
// singular no other cluster has a part in some direction, and the sandwich is blind there.
#pragma once

#include "gramian/inference/sandwich.hpp"

namespace gramian {

// From the sums for CR3, clustered sums that have those moves in place of the scores, and the
// blind directions of these clusters, but for nested levels.
Sandwich leave_clusters_out(const Sandwich& sums, int threads);

}  // namespace gramian
