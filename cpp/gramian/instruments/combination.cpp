#include "gramian/instruments/combination.hpp"

#include <algorithm>

namespace gramian {

void Combination::subtract(Wide factor, const Combination& other) {
  mean -= factor * other.mean;
  add_scaled(weights.begin(), -factor, other.weights.begin(), weights.size());
}

Combinations operator+(Combinations first, const Combinations& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

ColumnAlgebra::ColumnAlgebra(const Moments& moments, bool intercept, int threads)
    : means_(moments.mean), centred_(moments), intercept_(intercept), threads_(threads) {
  for (int j = 0; j < moments.variables(); ++j) noise_.push_back(moments.noise(j));
  centred_.cross.drop_root();
  centred_.terms = moments.variables();
  centred_.targets = 0;
  centred_.mean = WideArray(centred_.terms);
}

Combinations ColumnAlgebra::variables(int first, int count) const {
  Combinations columns;
  for (int j = first; j < first + count; ++j) {
    columns.push_back({means_[j], WideArray(means_.size()), noise_[j]});
    columns.back().weights.set(j, Wide{1});
  }
  return columns;
}

Moments ColumnAlgebra::moments_of(const Combinations& terms, const Combinations& targets) const {
  const Combinations columns = terms + targets;
  std::vector<WideArray> map;
  WideArray means(std::ssize(columns));
  for (const Combination& column : columns) {
    means.set(std::ssize(map), column.mean);
    map.push_back(column.weights);
  }
  Moments moments = centred_.transform(map, means.begin());
  moments.terms = static_cast<int>(terms.size());
  moments.targets = static_cast<int>(targets.size());
  for (int j = 0; j < moments.variables(); ++j) {
    moments.rounding[j] = 1;
    const double unit = moments.noise(j);
    moments.rounding[j] = unit > 0 ? columns[j].noise / unit : 0;
  }
  return moments;
}

Regressed ColumnAlgebra::regress(const Combinations& terms, const Combinations& targets) const {
  const Moments moments = moments_of(terms, targets);
  const System system(moments, intercept_, Penalty{}, threads_);
  Regressed found{system.rank(), system.regress_targets(threads_), {}};
  for (std::size_t y = 0; y < targets.size(); ++y) {
    found.residuals.push_back(residual(targets[y], terms, found.fits[y].coefficients));
  }
  return found;
}

Combination ColumnAlgebra::residual(Combination target, const Combinations& terms,
                                    const WideArray& coefficients) const {
  for (int j = 0; j < std::ssize(terms); ++j) target.subtract(coefficients[j], terms[j]);
  if (intercept_) target.mean = {};
  return target;
}

// Whitening is linear, so it takes a column's sums of products with the design as it does a row.
Matrix ColumnAlgebra::whitened(const Combinations& terms, const Combinations& columns) const {
  const Moments moments = moments_of(terms, columns);
  const System system(moments, intercept_, Penalty{}, threads_);
  Matrix coordinates(moments.targets, system.width());
  WideArray products(moments.terms);
  for (int k = 0; k < moments.targets; ++k) {
    const Wide sum = moments.weight * columns[k].mean;
    for (int j = 0; j < moments.terms; ++j) {
      products.set(j, moments.cross(moments.terms + k, j) + sum * moments.mean[j]);
    }
    system.whiten(sum, products.begin(), coordinates[k]);
  }
  return coordinates;
}

double ColumnAlgebra::cancellation(const Combination& column, Wide squares) const {
  double parts = 0;
  for (int j = 0; j < centred_.terms; ++j) {
    parts += square(column.weights[j].hi * std::sqrt(centred_.cross.diagonal(j).hi));
  }
  return parts > 0 ? parts / std::max(squares.hi, System::kFloor * parts) : 1;
}

Recast ColumnAlgebra::recast(const Combinations& terms, const Combinations& residuals) const {
  const Combinations columns = terms + residuals;
  const Moments moments = moments_of(terms, residuals);
  const Matrix zero(1 + moments.variables(), 1 + centred_.terms);
  Recast recast{{means_.words().begin(), means_.words().end()}, zero, zero};
  recast.high[0][0] = 1;
  for (int k = 0; k < moments.variables(); ++k) {
    const bool is_term = k < moments.terms;
    const WideOut row{recast.high[1 + k], recast.low[1 + k]};
    row.set(0, is_term ? Wide{} : columns[k].mean);
    for (int j = 0; j < centred_.terms; ++j) row.set(1 + j, columns[k].weights[j]);
    double& worst = is_term ? recast.in_terms : recast.in_residuals;
    worst = std::max(worst, cancellation(columns[k], moments.cross.diagonal(k)));
  }
  return recast;
}

}  // namespace gramian
