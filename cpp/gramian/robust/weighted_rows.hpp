// The passes that a robust fit makes over its rows, be they the caller's or a subsample of them.
#pragma once

#include "gramian/robust/quick_step.hpp"
#include "gramian/robust/sizes.hpp"

namespace gramian::robust {

// Which rows take part. Taking it also finds every fault in the data, and throws BadValue.
struct Census {
  Census(const Data& data, int threads);

  std::int64_t rows = 0;     // Complete, and of positive weight.
  std::int64_t dropped = 0;  // For a missing value.
  // Each row's own weight, 0 if it is absent. Empty if all are 1.
  std::vector<double> prior;
};

// Room for a vector of sizes and one of weights, each padded to a multiple of kMaxLanes rows.
struct Workspace {
  std::span<double> sizes, weights;
};

// The weights go through a vector, not straight from a tile's residuals into its sums: only so can
// the sums be shifted by a row that has weight. One outlier of 1e100 as the shift wipes out a tile.
class WeightedRows {
 public:
  // All must outlive this. `block`, if not null, holds the data already loaded.
  WeightedRows(const Data& data, const Census& census, const Coordinates& coordinates,
               Workspace space, int threads, const ExcerptBlock* block = nullptr);

  const Coordinates& coordinates;
  const Sizes sizes;
  const ExcerptBlock* const block;

  // Sets `sizes` to those of the plane's residuals.
  void measure(const Hyperplane& plane);
  // How many of `count` rows of the block, from `first` on, are within `cutoff` of the plane.
  // Both are multiples of kMaxLanes. It overwrites their sizes.
  double count_within(const Hyperplane& plane, double cutoff, int first, int count);
  // Sets the weights from `sizes`. With `compare`, false if they are as they were.
  bool weigh(Loss loss, bool compare = false);
  // The least-squares fit under those weights; empty if all are 0.
  std::optional<Solution> solve() const;
  // The same as a step from the plane last measured. On a block it may lack the solution.
  std::optional<PlaneStep> step();
  // The step with an earlier Gram matrix in place of its own: that of `guide`, a fit of these rows
  // under other weights, or else that of the last step, which had no solution. It is 0 just where
  // the true step is, and takes time p for a row, not p^2. Empty where it would save nothing.
  std::optional<PlaneStep> guided_step(const Solution* guide) const;
  bool wide() const;
  // The fit of a target of zeros under the rows' own weights, which tells of the design alone.
  Solution solve_design() const;
  // Leaves the loss's own weights in the workspace, without the rows' prior ones.
  void publish(Loss loss);

 private:
  void measure_tile(const Tile& tile, const Hyperplane& plane, std::int64_t first);
  std::vector<double> pull() const;
  PlaneStep step_by(const Solution& guide) const;
  TwoSums write_weights(Loss loss, const double* prior, bool compare);
  void draw_in_far_targets(double cutoff, double far);

  const Data& data_;
  const Census& census_;
  std::optional<QuickStep> quick_;
  std::span<double> weights_;
  Data weighted_;
  Hyperplane measured_;
  std::vector<double> drawn_in_;  // If not empty, stands for the target less its centre.
};

}  // namespace gramian::robust
