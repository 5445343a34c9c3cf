#include "gramian/solve/system.hpp"

#include <algorithm>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

// From this many terms on, plain doubles with refinement are the quicker way to the same digits.
constexpr int kQuickFrom = 24;

}  // namespace

System::System(const Moments& moments, bool intercept, Penalty penalty, int threads, bool retry)
    : moments_(moments), penalty_(penalty), reduction_(moments, intercept, penalty) {
  const double ridge = penalty.ridge;
  const int terms = moments.terms;
  yardsticks_.spread.resize(terms);
  yardsticks_.noise.resize(terms);
  for (int j = 0; j < terms; ++j) {
    yardsticks_.spread[j] = spread(j);
    // With ridge the answer is unique, however the input was rounded.
    const double from_input =
        ridge > 0 ? 0 : moments.noise(j) + std::abs(reduction_.loadings()[j].hi) * anchor_noise();
    yardsticks_.noise[j] = from_input + std::sqrt(kFloor) * yardsticks_.spread[j];
  }
  const auto max_rank =
      ridge > 0 ? terms : static_cast<int>(std::min<std::int64_t>(terms, moments.rows - 1));
  if (terms >= kQuickFrom && max_rank == terms)
    factor_ = factor_quickly(reduction_.cross(), yardsticks_, threads, retry);
  if (!factor_) factor_ = factor_carefully(reduction_.cross(), yardsticks_, max_rank);
  std::erase_if(factor_->relations,
                [&](const Relation& r) { return r.term == reduction_.anchor(); });
}

// The rounding of a constant is the same in every row, so it blurs nothing.
double System::anchor_noise() const {
  const int anchor = reduction_.anchor();
  return anchor >= 0 && moments_.cross(anchor, anchor).hi > 0 ? moments_.noise(anchor) : 0;
}

double System::spread(int j) const {
  const double centred = j < moments_.variables() ? moments_.cross(j, j).hi : 0;
  return std::sqrt(std::max({centred, reduction_.cross()(j, j).hi, 0.0}));
}

int System::rank() const {
  return static_cast<int>(factor_->pivots.size()) + (reduction_.anchor() != Reduction::kNone);
}

std::vector<Regression> System::regress_targets(int threads) const {
  const int terms = moments_.terms;
  std::vector<Solved> together = factor_->solve_together(moments_.targets, threads);
  std::vector<Regression> fits(moments_.targets);
  for_each_index(moments_.targets, 200 + 2 * square(terms), threads, [&](int y) {
    if (!together.empty()) {
      // Their digits do not suffice where nearly all is explained, or is the ridge's penalty.
      const Wide with_penalty = reduction_.cross().diagonal(terms + y) - together[y].explained;
      const double least = 1e-7 * size(terms + y, together[y].coefficients);
      fits[y] = complete(terms + y, std::move(together[y]));
      if (fits[y].squares.hi > least + 1e-3 * with_penalty.hi) return;
    }
    fits[y] = regress(terms + y);
  });
  return fits;
}

Regression System::regress(int variable) const {
  const WideIn products = reduction_.cross().row(variable);
  WideArray b = factor_->solve(products);
  const Wide explained = dot(products, b.begin(), moments_.terms);
  return complete(variable, {std::move(b), explained});
}

// The sums of squares of a variable and of its effects.
double System::size(int variable, const WideArray& b) const {
  double sum = square(spread(variable));
  for (int j = 0; j < moments_.terms; ++j) sum += square(b[j].hi * yardsticks_.spread[j]);
  return sum;
}

Regression System::complete(int variable, Solved solved) const {
  const int terms = moments_.terms;
  Regression fit{std::move(solved.coefficients),
                 reduction_.cross().diagonal(variable) - solved.explained,
                 reduction_.offset(variable)};
  WideArray& b = fit.coefficients;
  const double size = this->size(variable, b);
  for (int j = 0; j < terms; ++j) {
    // Ridge can make a coefficient as small as it likes, and still means it.
    const double effect = std::abs(b[j].hi) * yardsticks_.spread[j];
    if (penalty_.ridge == 0 && effect <= kFloor * std::sqrt(size)) b.set(j, {});
    fit.mean_residual -= b[j] * reduction_.offset(j);
  }
  if (const int anchor = reduction_.anchor(); anchor >= 0) {
    const WideArray& loadings = reduction_.loadings();
    b.set(anchor, loadings[variable] - dot(loadings.begin(), b.begin(), terms));
  }
  for (int j = 0; j < terms && penalty_.ridge > 0; ++j) {
    fit.squares -= penalty_.ridge_on(moments_, j) * b[j] * b[j];
  }
  const bool interpolates = penalty_.ridge == 0 && rank() >= moments_.rows;
  if (interpolates || fit.squares.hi <= kFloor * size) fit.squares = {};
  return fit;
}

bool System::spans_constant() const {
  const Regression ones = regress(moments_.variables());
  double tolerance = 0;
  for (int j = 0; j < moments_.terms; ++j)
    tolerance += square(ones.coefficients[j].hi * moments_.noise(j));
  return ones.squares.hi <= tolerance;
}

// A relation's coefficients, less those that rounding alone could have put there: they would
// leak the least-norm answer into unrelated terms. `units` holds the whitened unit vectors.
WideArray System::without_noise(const Relation& relation, const Matrix& units) const {
  const auto& pivots = factor_->pivots;
  const Symmetric& cross = reduction_.cross();
  WideArray kept = relation.coefficients;
  WideArray fewer(moments_.terms);  // The null vector, without those that others could replace.
  bool any_replaceable = false;
  for (int k = 0; k < kept.size(); ++k) {
    const double size = std::abs(kept[k].hi);
    if (size * std::sqrt(cross(pivots[k], pivots[k]).hi) <= relation.tolerance) {
      kept.set(k, {});
    } else if (size <= relation.tolerance * units[1 + pivots[k]][0]) {
      any_replaceable = true;
    } else {
      fewer.set(pivots[k], kept[k]);
    }
  }
  if (!any_replaceable) return kept;
  // Each of them can go singly; see whether all can.
  fewer.set(relation.term, Wide{-1});
  checkpoint(20 * fewer.size() * fewer.size());
  if (dot(cross.times(fewer).begin(), fewer.begin(), fewer.size()).hi <=
      2 * square(relation.tolerance)) {
    for (int k = 0; k < kept.size(); ++k) kept.set(k, fewer[pivots[k]]);
  }
  return kept;
}

Collinearity System::collinearity() const {
  Collinearity found;
  if (factor_->relations.empty()) return found;
  const int terms = moments_.terms, anchor = reduction_.anchor();
  // Entry 0 of each row becomes its norm: how far noise of size 1 can move that coefficient.
  Matrix units(1 + terms, width());
  whiten(Wide{1}, WideArray(terms).begin(), units[0]);
  whiten_units(units[1], width());
  for (int j = 0; j <= terms; ++j) units[j][0] = euclidean_norm(units[j], width());

  std::vector<char> involved(terms);
  for (const Relation& relation : factor_->relations) {
    Dependence& dependence = found.dependences.emplace_back(Dependence{relation.term, {}, {}});
    involved[relation.term] = true;
    const WideArray coefficients = without_noise(relation, units);
    Wide on_anchor = reduction_.loadings()[relation.term];
    for (int k = 0; k < coefficients.size(); ++k) {
      if (coefficients[k].hi == 0) continue;
      const int term = factor_->pivots[k];
      involved[term] = true;
      dependence.terms.push_back(term);
      dependence.coefficients.push_back(coefficients[k]);
      on_anchor -= coefficients[k] * reduction_.loadings()[term];
    }
    if (anchor == Reduction::kNone) continue;
    const double size = std::abs(on_anchor.hi);
    // A constant term differs from the anchor by its value, however much else is uncertain.
    const double plain_limit = relation.tolerance / std::sqrt(reduction_.anchor_squares().hi);
    const bool takes_part =
        size > (dependence.terms.empty() ? plain_limit : relation.tolerance * units[1 + anchor][0]);
    if (anchor == Reduction::kOnes) {
      found.with_intercept |= takes_part;
    } else if (size > plain_limit) {
      involved[anchor] |= takes_part;
      dependence.terms.push_back(anchor);
      dependence.coefficients.push_back(on_anchor);
    }
  }
  for (int j = 0; j < terms; ++j) {
    if (involved[j]) found.terms.push_back(j);
  }
  return found;
}

void System::whiten_reduced(Wide anchor, const WideArray& rest, double* out) const {
  out[0] = anchor.hi / std::sqrt(reduction_.anchor_squares().hi);
  factor_->whiten(rest.begin(), out + 1);
}

void System::whiten(Wide one, WideIn terms, double* out) const {
  const int anchor = reduction_.anchor();
  const Wide value = anchor == Reduction::kOnes ? one : anchor >= 0 ? terms[anchor] : Wide{};
  WideArray rest(moments_.terms);
  for (int j = 0; j < moments_.terms; ++j) rest.set(j, terms[j] - value * reduction_.loadings()[j]);
  whiten_reduced(value, rest, out);
}

void System::whiten_mean(double* out) const {
  const int anchor = reduction_.anchor();
  WideArray rest(moments_.terms);
  for (int j = 0; j < moments_.terms; ++j) rest.set(j, reduction_.offset(j));
  whiten_reduced(anchor >= 0 ? moments_.mean[anchor] : Wide{anchor == Reduction::kOnes ? 1.0 : 0.0},
                 rest, out);
}

void System::whiten_units(double* out, std::ptrdiff_t stride) const {
  factor_->whiten_units(out + 1, stride);
  if (const int anchor = reduction_.anchor(); anchor >= 0) {
    WideArray unit(moments_.terms);
    unit.set(anchor, Wide{1});
    whiten({}, unit.begin(), out + anchor * stride);
  }
}

}  // namespace gramian
