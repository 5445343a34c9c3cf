// Forward selection for each term among those before it, as in the adaptive factorised sparse
// approximate inverse of Janna and Ferronato (2011).
#include "gramian/moments/parents.hpp"

#include <algorithm>
#include <ranges>

#include "gramian/base/interrupt.hpp"
#include "gramian/moments/accuracy.hpp"
#include "gramian/moments/rough_factor.hpp"

namespace gramian {
namespace {

// Selection costs the square of its steps. Past so many, all the earlier terms become parents.
constexpr int kMostSelected = 24;
// The share of what is left that a hub must explain.
constexpr double kLeastGain = 0.03;
// What the errors of plain sums can leave of an exact combination.
constexpr double kNothingLeft = 1e-13;

// Slopes here are those of the scaled variables.
using Parents = std::vector<Parent>;

// Each step takes the candidate that explains most of what is left. Terms that are parents already,
// the hubs, come first, and for as long as they help: if every child of some common factors has the
// same parents, no child's residual is correlated with any of them.
// Row k of `basis` has every term's product with the kth parent, made orthogonal to those before
// it.
std::optional<Parents> select_parents(const Matrix& products, int term, double enough,
                                      std::span<const int> hubs) {
  std::vector<double> shared(products[term], products[term] + term);  // With what is left.
  std::vector<double> own(term);  // What the parents so far leave of each candidate.
  for (int j = 0; j < term; ++j) own[j] = products[j][j];
  Matrix basis(std::min(term, kMostSelected), term);
  Parents parents;
  const auto gain = [&](int j) {
    return j < term && own[j] > 1e-10 ? square(shared[j]) / own[j] : 0;
  };
  for (double left = 1;;) {
    const int step = static_cast<int>(parents.size());
    int best = hubs.empty() ? 0 : std::ranges::max(hubs, {}, gain);
    if (gain(best) <= kLeastGain * left) {
      if (left <= enough) break;
      best = std::ranges::max(std::views::iota(0, term), {}, gain);
      if (gain(best) == 0) break;
    }
    if (step == basis.rows()) return {};
    double* const row = basis[step];
    std::copy_n(products[best], term, row);
    for (int k = 0; k < step; ++k) {
      const double overlap = basis[k][best];
      for (int j = 0; j < term; ++j) row[j] -= overlap * basis[k][j];
    }
    const double scale = 1 / std::sqrt(own[best]), taken = shared[best] * scale;
    for (int j = 0; j < term; ++j) {
      row[j] *= scale;
      own[j] -= square(row[j]);
      shared[j] -= taken * row[j];
    }
    left -= square(taken);
    parents.push_back({best, taken});
    checkpoint(std::int64_t{term} * (step + 4));
  }
  // The slopes on the orthogonal basis become those on the parents.
  for (auto k = std::ssize(parents) - 1; k >= 0; --k) {
    for (auto later = k + 1; later < std::ssize(parents); ++later)
      parents[k].slope -= parents[later].slope * basis[k][parents[later].variable];
    parents[k].slope /= basis[k][parents[k].variable];
  }
  return parents;
}

Parents all_parents(const RoughFit& fit) {
  Parents parents;
  for (int j = 0; j < std::ssize(fit.slopes); ++j) {
    if (std::abs(fit.slopes[j]) > 1e-11) parents.push_back({j, fit.slopes[j]});
  }
  return parents;
}

// For each variable. Empty if a term is nearly but not exactly collinear, or too many need all the
// terms before them.
std::optional<std::vector<Parents>> find_parents(const RoughFactor& factor, const Moments& guide,
                                                 double slack, int most_dense) {
  const int terms = guide.terms;
  std::vector<Parents> found(guide.variables());
  for (int j : factor.cholesky().skipped()) {
    const RoughFit fit = factor.regress(j);
    if (fit.unexplained > kNothingLeft * fit.size() + square(guide.noise(j) * factor.scale(j)))
      return {};
    found[j] = all_parents(fit);
  }
  Matrix products(terms, terms);
  for (int i = 0; i < terms; ++i) {
    for (int j = 0; j <= i && factor.is_pivot(i); ++j)
      products[i][j] = products[j][i] = factor.product(i, j);
    checkpoint(4 * i);
  }
  std::vector<int> hubs;
  for (int j = 1, dense = 0; j < terms; ++j) {
    const double enough = slack * factor.cholesky().pivot(j);
    if (!factor.is_pivot(j) || enough >= 1) continue;
    if (std::optional<Parents> selected = select_parents(products, j, enough, hubs)) {
      found[j] = std::move(*selected);
      for (const Parent& parent : found[j]) {
        if (std::ranges::count(hubs, parent.variable) == 0) hubs.push_back(parent.variable);
      }
    } else {
      if (++dense > most_dense) return {};
      found[j] = all_parents(factor.regress(j));
    }
  }
  // Hubs that are correlated with each other would magnify their children's errors.
  for (int hub : hubs) {
    if (hub == 0 || std::ssize(found[hub]) > kMostSelected) continue;
    const double enough = slack * factor.cholesky().pivot(hub);
    found[hub] = select_parents(products, hub, enough, hubs).value_or(found[hub]);
  }
  const std::vector<int> targets = factor.nearly_fitted_targets(10 * kLeastUnexplained);
  if (std::ssize(targets) > most_dense) return {};
  for (int y : targets) found[y] = all_parents(factor.regress(y));
  return found;
}

// Dummies, copies and totals have slopes of few bits, which then leave residuals of exactly 0.
// `unit` is the slope that would carry all of the variable's spread.
double tidy(double slope, double unit) {
  const double off = std::remainder(slope, std::ldexp(1.0, std::ilogb(unit) - 16));
  return std::abs(off) <= 1e-10 * unit ? slope - off : slope;
}

// Long integers are taken on trust, and checked after the pass.
bool loads_exactly(const Column* column) {
  return column && column->scale.hi == 1 && column->type != Type::long_double &&
         column->type != Type::wide;
}

std::optional<Decorrelation> in_own_units(const std::vector<Parents>& found, const Data& data,
                                          const Moments& guide, const RoughFactor& factor) {
  std::vector<bool> involved(found.size());
  for (std::size_t j = 0; j < found.size(); ++j) {
    for (const Parent& parent : found[j]) involved[j] = involved[parent.variable] = true;
  }
  const auto unit = [&](int j) {
    return std::sqrt(guide.cross.diagonal(j).hi / guide.weight.hi + square(guide.mean[j].hi));
  };
  Decorrelation result;
  for (int j = 0; j < guide.variables(); ++j) {
    if (!involved[j]) continue;
    if (!loads_exactly(data.source(j))) return {};
    const int first = static_cast<int>(result.parents.size());
    Wide level = guide.mean[j];
    double reach = unit(j);
    for (const auto& [parent, scaled] : found[j]) {
      const double ratio = factor.scale(parent) / factor.scale(j),
                   slope = tidy(scaled * ratio, ratio);
      result.parents.push_back({parent, slope});
      level -= guide.mean[parent] * Wide{slope};
      reach = std::max(reach, std::abs(slope) * unit(parent));
    }
    result.substitutions.push_back(
        {j, first, static_cast<int>(found[j].size()), level.hi, 1 / unit(j), reach});
    checkpoint(100 * std::ssize(found[j]));
  }
  return result;
}

}  // namespace

std::optional<Decorrelation> choose_parents(const Data& data, const Moments& guide, double slack,
                                            int threads) {
  // No parents bring the amplification below the root of the least eigenvalue's reciprocal.
  const double least_eigenvalue = 0.5 / square(kMostAmplification);
  const int most_dense = 4 + guide.terms / 8;
  const RoughFactor factor(guide, unit_scales(guide), least_eigenvalue, threads, most_dense);
  if (!factor.cholesky().well_conditioned()) return {};
  const auto found = find_parents(factor, guide, slack, most_dense);
  if (!found) return {};
  return in_own_units(*found, data, guide, factor);
}

}  // namespace gramian
