// A reweighting step on a block in plain doubles, for the thousands that a search takes.
//
// It fits the plane's residuals, so its errors are relative to the move, and the next step mends
// them. No result comes from here: the last step of every fit is a Solution.
#pragma once

#include "gramian/linalg/cholesky.hpp"
#include "gramian/linalg/products.hpp"
#include "gramian/robust/coordinates.hpp"
#include "gramian/robust/excerpt_block.hpp"

namespace gramian::robust {

struct PlaneStep {
  Hyperplane plane;
  double move;  // Of the fitted values, as a weighted root mean square.
  std::optional<Solution> solution{};
};

class QuickStep {
 public:
  // Both must outlive this.
  QuickStep(const ExcerptBlock& block, const Coordinates& coordinates);

  // Least squares under `weights`, which replace the rows' own. A column that is 0 in every row
  // with weight keeps its coefficient. Empty if the columns are otherwise nearly collinear.
  std::optional<PlaneStep> take(const Hyperplane& from, const double* weights);
  // A step with the factor of the last one, which was not empty. `sums` is as from
  // WeightedRows::pull.
  PlaneStep take_again(const Hyperplane& from, std::vector<double> sums) const;

 private:
  double move_target(double* coefficients, std::vector<double>& sums) const;
  double sum_products(const Hyperplane& from, const double* weights);

  const ExcerptBlock& block_;
  const Coordinates& coordinates_;
  const std::vector<double> pivot_;
  AlignedVector storage_;
  ProductSums products_;
  Symmetric gram_;
  std::vector<double> scales_;
  std::optional<Cholesky> factor_;
  double rows_ = 0;  // Those with weight.
};

}  // namespace gramian::robust
