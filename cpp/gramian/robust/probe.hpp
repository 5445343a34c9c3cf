// Directions in which a fit can move without touching most rows: those of categories, above all.
// The objectives are nearly blind to them, so they get attention of their own.
#pragma once

#include "gramian/base/random.hpp"
#include "gramian/robust/coordinates.hpp"
#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

// A linear function of a tile's column 0 and terms.
class Probe {
 public:
  Probe(const double* direction, const Coordinates& coordinates);

  bool lone() const { return coefficients_.size() == 1; }
  // Adds `amount` times the function to a target's coefficients.
  void move(double* coefficients, double amount) const;

  // The multiple of the function that takes the median of `values` to 0 over the rows it hits.
  double median_ratio(const ExcerptBlock& block, const double* values) const;

  // Moves the plane to the median of the rows hit if it misses them all by more than `cutoff`, or
  // misses most and the median would not. False if it changed nothing.
  bool recentre(Hyperplane& plane, const ExcerptBlock& block, double cutoff) const;

  // Calls visit(i, value) for each row of the tile where the function is not 0.
  template <class Visit>
  void for_each_hit(const Tile& tile, double* scratch, Visit visit) const {
    combine_kernels().combine(tile, first_, static_cast<int>(coefficients_.size()),
                              coefficients_.data(), 1, nullptr, scratch);
    for (int i = 0; i < tile.rows; ++i) {
      const double root = tile.column(0)[i];
      if (std::abs(scratch[i]) > tolerance_ * root && root > 0) visit(i, scratch[i]);
    }
  }

 private:
  int first_ = 0;
  std::vector<double> coefficients_;
  double tolerance_ = 0;
};

// Probes with fewer than `hits` in the block: single columns that seldom leave their median, and
// relations that are seldom broken, as dummies sum to 1 but for the base category.
std::vector<Probe> sparse_probes(const ExcerptBlock& block, const Coordinates& coordinates,
                                 int hits, Random& random);

}  // namespace gramian::robust
