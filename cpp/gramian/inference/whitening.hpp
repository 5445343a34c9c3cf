// The coordinates in which a solution's Gram matrix is the identity, and the unit of its residuals:
// what a second pass over the data needs to know.
#pragma once

#include "gramian/inference/level_axes.hpp"
#include "gramian/inference/recast.hpp"

namespace gramian {

// Vectors here have an entry for column 0 and for each term of a tile that is shifted by the
// predictor's centre. Whitened coordinates are a row's dot products with the axes.
class Whitening {
 public:
  // `solution` must outlive this.
  explicit Whitening(const Solution& solution) : Whitening(solution, solution.whitener()) {}
  // In other coordinates: `whitener` is the solution's, turned.
  Whitening(const Solution& solution, const Matrix& whitener);
  // By level, for data that omits these dummies. It serves only unless it is `careful`,
  // and has neither `explained` nor `constraints`.
  Whitening(const Solution& solution, const Dummies& omitted);

  const Solution& solution;
  std::optional<Recast> recast;  // If the solution's columns are not the data's own.
  std::optional<LevelAxes> levels;
  Matrix plain_axes;  // Its rows are the columns of the whitener, or else the levels' axes.
  // A pivoted factor's axes are a triangle, and so half the work, only with a tile's columns in
  // this order. Both are empty if that is the columns' own order.
  std::vector<int> order;
  Matrix ordered_axes;
  // `plain_axes` in double-double; empty unless the whitening is careful or the fit has
  // constraints.
  std::vector<WideArray> axes;
  // For each target, the root mean square of the weighted residuals: their unit in every pass.
  std::vector<double> sigma;
  // The largest variance inflation factor. Whitening a sum of products multiplies its rounding
  // error by about this, and whitening a row or a sum of rows by its root.
  double inflation = 1;
  // Whether doubles would lose digits in the residuals or in whitening. If so, the axes are
  // right to double-double, and so is each target's combination of the columns in `fitted`.
  bool careful = false;
  std::vector<WideArray> fitted;

  int terms() const { return solution.moments->terms; }
  int targets() const { return solution.moments->targets; }
  int width() const { return plain_axes.rows(); }
  int shared() const { return width() - levels.has_value(); }
  int level_count() const { return levels ? 1 + levels->count : 0; }  // Level 0 counts.
  // For each column, the first axis that uses it, or else `width()`. The axes are the columns made
  // orthonormal in that order, so it fixes them whichever way they were computed.
  std::vector<int> first_axes() const;

  // A target's fitted values in whitened coordinates and units of sigma, less their mean if the
  // model holds a constant. Their sum of squares is the explained one.
  std::vector<double> explained(int target) const;
  // The root sum of squares that rounding the inputs could leave in the residuals.
  double noise(int target) const;

  // A combination of the columns that is zero, to within `tolerance`, in all the fitted rows.
  struct Constraint {
    WideArray direction;
    double tolerance;
  };
  const std::vector<Constraint>& constraints() const;

 private:
  void order_columns();
  void judge(const Matrix& whitener);
  WideArray times_gram(const WideArray& v) const;
  WideArray solve(const WideArray& products) const;
  WideArray products_with(int target, Wide mean) const;
  WideArray origin() const;
  void refine_axes();
  WideArray refined_fit(int target) const;
  std::vector<Constraint> find_constraints() const;

  Lazy<std::vector<Constraint>> constraints_;
};

}  // namespace gramian
