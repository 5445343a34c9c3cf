// The search for the blind directions of clustered sums, by ever dearer tests.
//
// In whitened coordinates the clusters' Gram matrices H add up to the identity. A blind direction
// is silent: every cluster's score along it is zero. Most often all the silent ones are blind, and
// a probe shows it without a matrix for any cluster. Let P project on them. They are all blind just
// if the sum of H P H is P, for the traces differ by the sum of tr P H (I - H). So for a random v,
// the sum of |P H v|^2 is compared with |P v|^2. Each H v is a cluster's sum of x (x'v).
#pragma once

#include "gramian/inference/sandwich.hpp"

namespace gramian {

// What the sums leave open. The sums for CR3 of the suspects settle it: see jackknife.hpp.
struct Doubt {
  std::vector<std::int32_t> suspects;  // The clusters that may have blind directions.
  int at_once = 1;                     // So many suspects' sums for CR3 fit in one pass.
  bool wants_probe = false;            // Whether sums with the probe are likely to settle it.
};

// The blind directions that the sums have been given, and the levels that lie in one cluster.
Middle blind_so_far(const Sandwich& sums);

// Adds the directions that the probe shows to `blind`. `middle` is any target's shared block.
Doubt search_blind(const Sandwich& sums, const Matrix& middle, const Bread& bread, Middle& blind,
                   int threads);

// The probe v, as what to multiply score rows by. `axes` are the bread's.
Matrix probe_of(const SandwichPlan& plan, const Matrix& axes);

}  // namespace gramian
