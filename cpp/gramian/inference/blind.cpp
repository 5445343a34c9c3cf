#include "gramian/inference/blind.hpp"

#include <numeric>

#include "gramian/base/random.hpp"
#include "gramian/inference/algebra.hpp"

namespace gramian {
namespace {

// Whitened middles are near the identity. Along a blind direction they have only the rounding of
// the residuals, which is well below this.
constexpr double kLeastSeen = 1e-7;
// A pass sums the matrices of this many suspects, or of as many as take this many numbers.
constexpr double kLeastAtOnce = 16, kNumbersAtOnce = 1 << 22;

// For each cluster, the least share that any of its levels has elsewhere, but for those that are
// nested in it; or nothing, if all the levels are nested.
std::vector<double> shares_elsewhere(const Sandwich& sums) {
  std::vector<double> least;
  for (std::size_t cell = 0; cell < sums.cells.levels.size(); ++cell) {
    if (sums.elsewhere(cell) < kBlindBelow) continue;
    least.resize(sums.clusters.size(), 1.0);
    double& of_cluster = least[sums.cells.clusters[cell]];
    of_cluster = std::min(of_cluster, sums.elsewhere(cell));
  }
  return least;
}

// A blind direction gives its cluster a leverage of at least 1, once the levels are eliminated as
// in jackknife.cpp: that divides the leverage by `elsewhere` at most.
std::vector<std::int32_t> find_suspects(const Sandwich& sums, std::span<const double> elsewhere) {
  const SandwichPlan& plan = sums.plan;
  std::vector<std::int32_t> suspects;
  for (std::size_t k = 0; k < sums.clusters.size(); ++k) {
    const double leverage =
        plan.whitened ? sums.cluster_sums[(k + 1) * plan.cluster_width() - 1] : 1;
    const double limit = 0.999 * (elsewhere.empty() ? 1 : elsewhere[k]);
    if (sums.clusters[k] >= 0 && leverage > limit) suspects.push_back(sums.clusters[k]);
  }
  return suspects;
}

// One row, the same at every call.
Matrix random_vector(int size) {
  Random random(0);
  Matrix vector(1, size);
  std::generate_n(vector[0], size,
                  [&] { return std::ldexp(static_cast<double>(random.next()), -63) - 1; });
  return vector;
}

// Rows in the shared coordinates, as what to multiply score rows by.
Matrix for_score_rows(const Matrix& rows, const SandwichPlan& plan, const Matrix& axes,
                      int threads) {
  return plan.whitened ? rows : times_transpose(rows, transposed(axes), threads);
}

// Orthonormal rows that span the same as these independent ones, of unit length.
Matrix orthonormal(const Matrix& rows, int threads) {
  const Symmetric gram = to_symmetric(times_transpose(rows, rows, threads));
  const auto factor = factor_above(gram, square(kBlindBelow), threads);
  Matrix inverse(rows.rows(), factor->width());
  factor->whiten_units(inverse[0], inverse.columns());
  return times_transpose(transposed(inverse), transposed(rows), threads);
}

// Rows that span the directions, among the coordinates that are used, in which `middle` has less
// than `least`.
Matrix silent_directions(Matrix middle, const std::vector<bool>& used, double least, int threads) {
  for (int k = 0; k < middle.rows(); ++k) middle[k][k] += used[k] ? 0 : least / kLeastSeen;
  const Symmetric packed = to_symmetric(middle);
  return null_vectors(*factor_above(packed, least, threads), middle.rows());
}

bool are_all_blind(const Matrix& basis, const Sandwich& sums, const Bread& bread, int threads) {
  const SandwichPlan& plan = sums.plan;
  const Vectors images{sums.probe_sums.data(), std::ssize(sums.clusters), plan.shared(),
                       plan.width};
  const Matrix rotation = for_score_rows(basis, plan, bread.axes, threads);
  const std::vector<double> parts = diagonal_of(sum_outer_products(images, &rotation, threads));
  const Matrix projected = times_transpose(random_vector(bread.axes.rows()), basis, threads);
  const double whole = square(euclidean_norm(projected[0], basis.rows()));
  return std::abs(whole - std::accumulate(parts.begin(), parts.end(), 0.0)) < kBlindBelow;
}

}  // namespace

Middle blind_so_far(const Sandwich& sums) {
  Middle blind = sums.blind;
  for (std::size_t cell = 0; cell < sums.cells.levels.size(); ++cell) {
    if (sums.elsewhere(cell) < kBlindBelow) {
      blind.add_level(sums.cells.levels[cell], sums.plan.shared(), sums.plan.levels);
    }
  }
  return blind;
}

Doubt search_blind(const Sandwich& sums, const Matrix& middle, const Bread& bread, Middle& blind,
                   int threads) {
  const SandwichPlan& plan = sums.plan;
  if (sums.cleared || !sums.blind.empty()) return {};
  const std::vector<double> elsewhere = shares_elsewhere(sums);
  Doubt doubt;
  doubt.suspects = find_suspects(sums, elsewhere);
  if (doubt.suspects.empty()) return {};
  const double clusters = static_cast<double>(sums.cluster_count());
  const double numbers = plan.width * (2.0 * plan.width + std::ssize(sums.cells.levels) / clusters);
  doubt.at_once = static_cast<int>(std::max(kLeastAtOnce, kNumbersAtOnce / numbers));
  // Unless every level is nested, a blind direction need not be silent in the shared coordinates.
  if (!elsewhere.empty()) return doubt;

  std::vector<bool> used = nonzero_rows(bread.axes);
  if (plan.levels > 0) used[0] = false;
  const double least = kLeastSeen * std::max(1.0, std::ranges::max(diagonal_of(middle)));
  if (eigenvalues_exceed(middle, least, used, threads)) return {};
  const Matrix silent = silent_directions(middle, used, least, threads);
  if (silent.rows() == 0) return doubt;
  if (sums.lacks_probe) {
    // The scores add up to zero. If they span all that so few can, more is silent than is blind.
    doubt.wants_probe = std::ranges::count(used, true) - silent.rows() < sums.cluster_count() - 1;
    return doubt;
  }
  const Matrix basis = orthonormal(silent, threads);
  if (!are_all_blind(basis, sums, bread, threads)) return doubt;
  const Matrix columns = transposed(basis);
  blind.add(
      {times_transpose(columns, columns, threads), Matrix(plan.levels, plan.shared() + 1), {}});
  return {};
}

Matrix probe_of(const SandwichPlan& plan, const Matrix& axes) {
  return block_of(for_score_rows(random_vector(axes.rows()), plan, axes, 1), 0, 0, 1, plan.width);
}

}  // namespace gramian
