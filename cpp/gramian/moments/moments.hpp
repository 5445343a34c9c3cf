// Everything a linear fit needs to know of its data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "gramian/linalg/symmetric.hpp"

namespace gramian {

// The weight sum, means and centred cross-products of the variables [terms | targets].
// Moments of no rows are the identity of `merge`.
struct Moments {
  // The closed form refuses more terms, whose memory grows as their square, or more targets.
  static constexpr int kMaxColumns = 10000;
  // No fit needs the targets' products with each other. Past this many targets they are left out,
  // and the cost is linear in the targets.
  static constexpr int kMostPaired = 50;
  // Sums of squares in this range leave room for their low words.
  static constexpr double kSmallest = 1e-270, kLargest = 1e290;
  // Stands for a sum of squares that is not zero but underflowed to it.
  static constexpr double kUnderflow = 1e-300;

  Moments() = default;
  Moments(int terms, int targets);

  int terms = 0, targets = 0;
  std::int64_t rows = 0;     // Of positive weight.
  std::int64_t dropped = 0;  // For a missing value.
  bool uneven = false;       // Whether a row was dropped that some target could have used alone.
  Wide weight;
  double log_weight = 0;  // Sum of the logarithms of the weights, for the likelihood.
  WideArray mean;
  Symmetric cross;
  std::vector<double> rounding;  // The relative precision of each variable's coarsest input type.
  bool careful = false;          // Whether any part needed double-double products.

  int variables() const { return terms + targets; }
  // What `cross` holds. Only stored moments can have pairs of more than kMostPaired targets.
  static Packing packing(int terms, int targets) {
    return targets <= kMostPaired ? Packing{} : Packing{terms};
  }

  // Becomes the moments of both sets of rows. Does not throw once it has changed anything.
  void merge(const Moments& other);
  // Becomes the moments of the same rows with every weight multiplied by factor > 0.
  void scale_weights(Wide factor);
  // The moments of the listed terms, in that order, and of all the targets.
  Moments select(std::span<const int> kept_terms) const;
  // The moments of new terms, constants[i] + the sum of map[i][j] * term j, and of the targets.
  // The cost follows the nonzero entries of `map`.
  Moments transform(std::span<const WideArray> map, WideIn constants) const;

  // The size that a variable's rounding errors could reach, as a root sum of squares.
  double noise(int variable) const;
  // Throws BadValue for a variable or weights whose sums overflowed.
  void check_overflow() const;
};

}  // namespace gramian
