#include "gramian/inference/covariance_figures.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"

namespace gramian {
namespace {

constexpr double kSingular = 1e-12;  // A pivot below this fraction of the trace is rounding.
// Leaving whitened coordinates mixes the rounding of a middle's large parts into its small ones,
// unless its eigenvalues are within this ratio and the columns are hardly correlated.
constexpr double kBalanced = 1e-2, kMostInflation = 1e3;

bool has_shape(const Matrix& matrix, int rows, int columns) {
  return matrix.rows() == rows && (rows == 0 || matrix.columns() == columns);
}

// A covariance may come from a file. `width` counts the shared coordinates and the dummies.
void check(const Covariance& covariance, int targets, int width) {
  bool sound = std::ssize(covariance.middles) == targets && covariance.errors.rows() == targets;
  const int shared = sound && targets > 0 ? covariance.middles[0].shared.rows() : width;
  const int levels = shared < width ? 1 + width - shared : 0;
  const auto fits = [&](const Middle& middle) {
    return shared <= width && has_shape(middle.shared, shared, shared) &&
           has_shape(middle.by_level, levels, shared + 1) &&
           (middle.among.rows() == 0 || has_shape(middle.among, levels, levels));
  };
  sound &= std::ranges::all_of(covariance.middles, fits);
  sound &= covariance.blind.empty() || fits(covariance.blind);
  const LevelCells& cells = covariance.cells;
  const std::size_t count = cells.levels.size();
  sound &= cells.clusters.size() == count && cells.sums.size() == count * targets;
  for (std::size_t i = 0; i < count && sound; ++i) {
    sound = cells.width == targets && cells.clusters[i] >= 0 && cells.levels[i] >= 0 &&
            cells.levels[i] < levels;
  }
  if (!sound) throw std::invalid_argument("the covariance is not that of this model");
}

// R M R' for the shared coordinates, and then what the levels' own add to their parameters.
Matrix correlations_by_level(const Middle& middle, const Bread& bread, int threads) {
  const int levels = middle.by_level.rows(), shared = middle.shared.rows();
  Matrix left = times_transpose(bread.root, middle.shared, threads);
  scale(left, 0.5);
  for (int level = 1; level < levels; ++level) {
    for (int k = 0; k < shared; ++k) {
      left[bread.base + level][k] += bread.gains[level] * middle.by_level[level][k];
    }
  }
  Matrix half = times_transpose(left, bread.root, threads);
  for (int level = 1; level < levels; ++level) {
    double* const row = half[bread.base + level];
    row[bread.base + level] += square(bread.gains[level]) * middle.own(level) / 2;
    for (int other = 1; other < level && middle.among.rows() > 0; ++other) {
      row[bread.base + other] +=
          bread.gains[level] * bread.gains[other] * middle.among[level][other];
    }
    checkpoint(4 * level);
  }
  return correlations_of(plus_transpose(half));
}

// v' M^+ v, with both projected across a unit vector (or zeros); NaN if M is below `rank` there.
double inverse_form_across(const std::vector<double>& unit, Matrix matrix,
                           std::vector<double> vector, int rank, int threads) {
  const int size = matrix.rows();
  const auto along_unit = [&](const double* v) {
    return std::inner_product(v, v + size, unit.data(), 0.0);
  };
  const std::vector<double> diagonal = diagonal_of(matrix);
  const double trace = std::accumulate(diagonal.begin(), diagonal.end(), 0.0);
  const auto is_large = [&](double entry) { return entry > kSingular * trace; };
  if (std::ranges::count_if(diagonal, is_large) < rank) return kNaN;
  std::vector<double> image(size);
  for (int i = 0; i < size; ++i) image[i] = along_unit(matrix[i]);
  // Nothing is left along the unit vector, so a pivot put there changes no result.
  const double corner = along_unit(image.data()) + trace / size, part = along_unit(vector.data());
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) {
      matrix[i][j] += unit[i] * (corner * unit[j] - image[j]) - image[i] * unit[j];
    }
    vector[i] -= part * unit[i];
    checkpoint(4 * i);
  }
  const Symmetric projected = to_symmetric(matrix);
  const auto factor = factor_above(projected, kSingular * trace, threads);
  if (std::ssize(factor->pivots) < rank + (along_unit(unit.data()) > 0)) return kNaN;
  WideArray wide(size);
  std::ranges::copy(vector, wide.begin().hi);
  return dot(factor->solve(wide.begin()).begin(), wide.begin(), size).hi;
}

bool is_balanced(const Matrix& matrix, int threads) {
  const double least = kBalanced * std::ranges::max(diagonal_of(matrix));
  return eigenvalues_exceed(matrix, least, std::vector(matrix.rows(), true), threads);
}

// The lower triangle that has the same quadratic form.
Middle folded(const Matrix& shared, const Matrix& by_level) {
  const int size = shared.rows(), width = size + (by_level.rows() > 0);
  Middle form{Matrix(width, width), by_level, {}};
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) form.shared[i][j] = (j < i ? 2 : 1) * shared[i][j];
    checkpoint(4 * i);
  }
  for (int level = 0; level < by_level.rows(); ++level) {
    for (int j = 0; j < size; ++j) form.by_level[level][j] *= 2;
  }
  return form;
}

}  // namespace

std::vector<Matrix> covariance_matrices(const Covariance& covariance, const Bread* bread,
                                        int threads) {
  const Matrix& errors = covariance.errors;
  if (bread) check(covariance, errors.rows(), bread->root.columns() + std::ssize(bread->gains) - 1);
  if (bread && errors.rows() > 0 && covariance.middles[0].shared.rows() != bread->root.columns()) {
    throw std::invalid_argument("the covariance is not that of this model");
  }
  std::vector<Matrix> matrices;
  for (int y = 0; y < errors.rows(); ++y) {
    Matrix& matrix = matrices.emplace_back(
        bread ? correlations_by_level(covariance.middle(y, threads), *bread, threads)
              : covariance.correlations.at(y));
    if (!has_shape(matrix, errors.columns(), errors.columns())) {
      throw std::invalid_argument("the covariance is not that of this model");
    }
    for (int i = 0; i < matrix.rows(); ++i) {
      for (int j = 0; j < matrix.rows(); ++j) matrix[i][j] *= errors[y][i] * errors[y][j];
      checkpoint(4 * matrix.rows());
    }
  }
  return matrices;
}

std::vector<Matrix> whole_middles(const Covariance& covariance, const Whitening& whitening,
                                  int target, int threads) {
  check(covariance, whitening.targets(), whitening.width());
  if (target < 0 || target >= whitening.targets()) throw std::invalid_argument("no such target");
  return {covariance.middle(target, threads).whole(), covariance.blind.whole()};
}

std::vector<double> wald_statistics(const Covariance& covariance, const Whitening& whitening,
                                    int threads) {
  check(covariance, whitening.targets(), whitening.width());
  const Solution& solution = whitening.solution;
  const int tested = solution.rank - solution.centred;
  std::vector<double> values(whitening.targets(), kNaN);
  // The clusters' scores add up to zero, which leaves the middle one rank fewer than them.
  const bool too_few = covariance.clusters > 0 && covariance.clusters <= tested;
  if (tested <= 0 || too_few || !covariance.blind.empty()) return values;
  std::vector<double> constant(whitening.width());
  for (int k = 0; k < whitening.width() && solution.centred; ++k) {
    constant[k] = whitening.plain_axes[k][0] * std::sqrt(solution.moments->weight.hi);
  }
  for (int y = 0; y < whitening.targets(); ++y) {
    values[y] = inverse_form_across(constant, covariance.middle(y, threads).whole(),
                                    whitening.explained(y), tested, threads) /
                tested;
  }
  return values;
}

RowForms row_forms(const Covariance& covariance, const Whitening& whitening, int threads) {
  const int dummies = whitening.levels ? whitening.levels->count : 0;
  check(covariance, whitening.targets(), whitening.shared() + dummies);
  const Middle& blind = covariance.blind;
  RowForms forms;
  if (whitening.levels) {
    for (const Middle& middle : covariance.middles) {
      if (middle.shared.rows() != whitening.shared())
        throw std::invalid_argument("the levels differ");
      forms.middles.push_back(folded(middle.shared, middle.by_level));
    }
    if (!blind.empty()) forms.blind = folded(blind.shared, blind.by_level);
    return forms;
  }
  std::vector<Matrix> middles;
  for (int y = 0; y < whitening.targets(); ++y)
    middles.push_back(covariance.middle(y, threads).whole());
  forms.whitened =
      whitening.inflation > kMostInflation ||
      !std::ranges::all_of(middles, [&](const Matrix& m) { return is_balanced(m, threads); });
  for (Matrix& middle : middles) {
    if (!forms.whitened) middle = congruent(transposed(whitening.plain_axes), middle, threads);
    forms.middles.push_back(folded(middle, {}));
  }
  if (!blind.empty()) forms.blind = folded(blind.whole(), {});
  return forms;
}

}  // namespace gramian
