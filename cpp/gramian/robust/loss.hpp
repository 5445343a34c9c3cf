// The losses, and the kernels that go over a vector of residual sizes.
//
// A row's size is the norm of its residuals, times the root of its own weight. A row that is
// absent, or only pads the vector to a multiple of kMaxLanes, has the size NaN.
#pragma once

#include "gramian/base/target.hpp"
#include "gramian/linalg/tile.hpp"

namespace gramian {

// With u = size / cutoff, a row's weight is
//   hard:      1 up to u = 1, then 0
//   huber:     1 up to u = 1, then 1 / u
//   bisquare:  (1 - u^2)^2 up to u = 1, then 0
struct Loss {
  enum class Shape { hard, huber, bisquare };

  Shape shape = Shape::hard;
  double cutoff = 0;
};

// Two sums over rows, named by the kernel that returns them.
struct TwoSums {
  double first = 0, second = 0;
};

// Sums over rows, with psi(u) = u * weight(u) the derivative of the loss.
struct Influence {
  double loss = 0, weight = 0;
  double squares = 0;                   // Of psi.
  double slope = 0, slope_squares = 0;  // Of its derivative.
};

// How many sizes are on each side of two bounds.
struct Bracket {
  std::int64_t below_low = 0, up_to_low = 0, up_to_high = 0, between = 0;
};

struct LossKernels {
  // Folds the residuals of tile column `target` into `sizes`, which the first target overwrites.
  // A residual within `rounding` of its target is 0, and one that overflowed is infinite.
  void (*add_target)(const Tile& tile, int target, const double* fitted, double rounding,
                     bool first, double* sizes);
  // weights = the loss's weights, times `prior` unless that is null. Returns how many changed (if
  // `compare`), and the largest size.
  TwoSums (*weigh)(const double* sizes, const double* prior, std::int64_t count, Loss loss,
                   bool compare, double* weights);
  // Copies a tile, with `weights` in place of its own. Returns how many are not 0.
  double (*reweigh)(const Tile& from, const double* weights, const Tile& to);
  // Adds to `sums` the products of each column but the last with `residuals`, under `weights` in
  // place of the tile's own. It overwrites `residuals`.
  void (*pull)(const Tile& tile, const double* weights, double* residuals, double* sums);
  // The number of sizes up to `cutoff`, and the sum of their squares.
  TwoSums (*within)(const double* sizes, std::int64_t count, double cutoff);
  // The sums of the bisquare loss rho = 1 - (1 - u^2)^3, and of its derivative by log(u^2).
  TwoSums (*bisquare)(const double* sizes, std::int64_t count, double cutoff);
  // For a loss that is not hard.
  Influence (*influence)(const double* sizes, std::int64_t count, Loss loss);
  // Copies the sizes strictly between `low` and `high` to `out`.
  Bracket (*bracket)(const double* sizes, std::int64_t count, double low, double high, double* out);
  // Flags the sizes up to `cutoff`, and those beyond it. `count` need not be padded.
  void (*mark)(const double* sizes, std::int64_t count, double cutoff, bool* inside, bool* outside);
};
GRAMIAN_DISPATCH(LossKernels, loss_kernels)

}  // namespace gramian
