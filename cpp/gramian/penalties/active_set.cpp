// With r the residual and h_j = lasso s_j / 2, coefficients are optimal just if
//   x_j'r - ridge s_j^2 b_j = h_j sign(b_j)  where b_j is not 0,   |x_j'r| <= h_j  where it is;
// under `positive` only x_j'r <= h_j is asked. For given active terms and signs, the first is a
// linear system. The method moves towards its solution, drops any term whose coefficient reaches 0
// on the way, and on arrival lets in terms that break the second condition (Lawson and Hanson,
// 1974; Osborne, Presnell and Turlach, 2000). Each round lowers the objective, so it ends, and
// unlike coordinate descent it is not slowed by correlated terms.
#include "gramian/penalties/active_set.hpp"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "gramian/base/threads.hpp"
#include "gramian/input/element.hpp"

namespace gramian {
namespace {

// Double-double rounding leaves less than this share of a sum of products.
constexpr double kRounding = 1e-27;
// A penalty is a double, and plain sums are rounded as one, so a tie is a tie to within this share
// of h_j.
constexpr double kTie = 1e-14;
constexpr int kLeastEntering = 4, kLeastNear = 128;
// A new factor costs a solve for each six terms. An old one is given a solve for each so many.
constexpr int kTermsForSolve = 16, kMostSolves = 16;

}  // namespace

ActiveSet::ActiveSet(const Moments& moments, int target, bool intercept, int threads,
                     std::span<const double> start)
    : moments_(moments),
      target_(moments.terms + target),
      intercept_(intercept),
      threads_(threads),
      residual_(moments, target, intercept),
      target_norm_(std::sqrt(residual_.squares_of(target_).hi)),
      norms_(moments.terms),
      scales_(moments.terms, {1}),
      closed_(moments.terms),
      bounds_(moments.terms) {
  for (int j = 0; j < moments.terms; ++j) {
    norms_[j] = std::sqrt(residual_.squares_of(j).hi);
    closed_[j] = norms_[j] == 0;
  }
  for (int j = 0; j < std::ssize(start); ++j) {
    if (start[j] != 0 && norms_[j] > 0)
      active_.push_back({j, start[j] > 0 ? 1.0 : -1.0, {start[j]}});
  }
}

Regression ActiveSet::solve(const Penalty& penalty) {
  take(penalty);
  for (int round = 0; round < 100 + 20 * moments_.terms; ++round) {
    descend();
    update_residual();
    if (admit(violations(near_)) || admit(search())) continue;
    if (is_stationary()) return result();
    break;
  }
  throw std::invalid_argument(
      "the penalised fit could not meet its conditions of optimality, because the columns are too "
      "nearly collinear: add a little ridge");
}

void ActiveSet::take(const Penalty& penalty) {
  const bool ridge_is_near =
      penalty.ridge <= factored_ridge_ && 1e4 * penalty.ridge >= factored_ridge_;
  const bool factor_serves = ridge_is_near && factor_.order() == std::ssize(active_) &&
                             penalty.standardize == penalty_.standardize;
  if (penalty.standardize != penalty_.standardize) {
    for (int j = 0; j < moments_.terms; ++j) scales_[j] = penalty.scale(moments_, j);
  }
  penalty_ = penalty;
  if (!factor_serves) refactor();
}

void ActiveSet::refactor() {
  factor_ = {};
  factored_ridge_ = penalty_.ridge;
  for (const Active& active : std::exchange(active_, {})) append(active);
}

// False if the active terms explain this one. Its pivot is then tiny, so that the next step runs
// along the direction that changes no fitted value, until one of them drops out.
bool ActiveSet::append(Active entering) {
  const int j = entering.term;
  WideArray entries(std::ssize(active_));
  for (int k = 0; k < entries.size(); ++k) entries.set(k, residual_.between(j, active_[k].term));
  const Wide diagonal = residual_.squares_of(j) + weigh({factored_ridge_}, j);
  // With a penalty the answer is bounded, however the input was rounded.
  const bool bounded = penalty_.ridge > 0 || penalty_.lasso > 0;
  const double least = kRounding * diagonal.hi + (bounded ? 0 : 2 * square(moments_.noise(j)));
  const bool independent = factor_.append(std::move(entries), diagonal, least);
  active_.push_back(entering);
  closed_[j] = true;
  return independent;
}

void ActiveSet::remove(int place) {
  closed_[active_[place].term] = false;
  active_.erase(active_.begin() + place);
  factor_.remove(place);
}

// The coefficients that are best for the active terms and signs. If the factored matrix A has too
// much ridge, by the diagonal E, they are the fixed point of b = A^-1 (right + E b).
WideArray ActiveSet::optimum() {
  const int count = factor_.order();
  WideArray last(count);
  for (int k = 0; k < count; ++k) last.set(k, active_[k].coefficient);
  for (int solves = 0;; ++solves) {
    const bool slow = solves == std::min(count / kTermsForSolve, kMostSolves);
    if (slow && factored_ridge_ != penalty_.ridge) refactor();
    const Wide excess = exact_sum(factored_ridge_, -penalty_.ridge);
    WideArray right(count);
    for (int k = 0; k < count; ++k) {
      const int j = active_[k].term;
      right.set(k, residual_.with_target(j) - pull_on(active_[k]) + weigh(excess, j) * last[k]);
    }
    WideArray next = solve_factored(std::move(right));
    if (excess.hi == 0 || has_settled(last, next)) return next;
    last = std::move(next);
  }
}

// The weight that the sums leave out of the means' row comes back by Sherman and Morrison's
// formula, which gives the residual's mean without cancellation.
WideArray ActiveSet::solve_factored(WideArray right) {
  factor_.solve(right);
  const Wide left_out = residual_.weight_left_out();
  if (left_out.hi == 0) return right;
  const int count = factor_.order();
  WideArray means(count);
  for (int k = 0; k < count; ++k) means.set(k, moments_.mean[active_[k].term]);
  WideArray response = means;
  factor_.solve(response);
  const Wide gap = moments_.mean[target_] - dot(means.begin(), right.begin(), count);
  mean_residual_ = gap / (Wide{1} + left_out * dot(means.begin(), response.begin(), count));
  add_scaled(right.begin(), left_out * *mean_residual_, response.begin(), count);
  return right;
}

// `next` misses its conditions by E (next - last). No eigenvalue of the scaled matrix is below the
// ridge, which bounds the error of every effect.
bool ActiveSet::has_settled(const WideArray& last, const WideArray& next) const {
  const double excess = factored_ridge_ - penalty_.ridge;
  double misses = 0, largest_norm = 0;
  for (int k = 0; k < next.size(); ++k) {
    const int j = active_[k].term;
    const double scale = scales_[j].hi, miss = excess * scale * std::abs((next[k] - last[k]).hi);
    if (miss * scale > tolerance(j)) return false;
    misses += miss;
    largest_norm = std::max(largest_norm, norms_[j] / scale);
  }
  return misses / penalty_.ridge * largest_norm <= 1e-12 * target_norm_;
}

// To the optimum over some of the active terms, with their signs.
void ActiveSet::descend() {
  while (true) {
    const int count = factor_.order();
    const WideArray goal = optimum();

    std::vector<double> reaches_zero(count, kInfinity);  // At this fraction of the way.
    double step = kInfinity;
    for (int k = 0; k < count; ++k) {
      const double now = active_[k].coefficient.hi;
      if (goal[k].hi * active_[k].sign > 0) continue;
      reaches_zero[k] = now * active_[k].sign > 0 ? now / (now - goal[k].hi) : 0;
      step = std::min(step, reaches_zero[k]);
    }
    if (step == kInfinity) {
      for (int k = 0; k < count; ++k) active_[k].coefficient = goal[k];
      return;
    }
    for (int k = count - 1; k >= 0; --k) {
      active_[k].coefficient += Wide{step} * (goal[k] - active_[k].coefficient);
      if (reaches_zero[k] == step) remove(k);
    }
  }
}

void ActiveSet::update_residual() {
  std::vector<int> terms;
  WideArray coefficients(std::ssize(active_));
  size_ = target_norm_;
  for (const auto& [term, sign, coefficient] : active_) {
    coefficients.set(std::ssize(terms), coefficient);
    terms.push_back(term);
    size_ += std::abs(coefficient.hi) * norms_[term];
  }
  residual_.set(terms, coefficients.begin(), mean_residual_);
}

Wide ActiveSet::weigh(Wide ridge, int term) const { return ridge * scales_[term] * scales_[term]; }

Wide ActiveSet::pull_on(const Active& active) const {
  return Wide{active.sign * penalty_.lasso / 2} * scales_[active.term];
}

double ActiveSet::tolerance(int term) const {
  return kTie * penalty_.lasso / 2 * scales_[term].hi + kRounding * norms_[term] * size_;
}

// A term may enter if its product with the residual is above this.
double ActiveSet::limit(int term) const {
  return penalty_.lasso / 2 * scales_[term].hi + tolerance(term);
}

// As far as quick bounds can tell: `admit` has the last word.
std::vector<ActiveSet::Violation> ActiveSet::violations(std::span<const int> terms) {
  const Root* const root = moments_.cross.root();
  for_each_index(
      static_cast<int>(terms.size()), root ? 10 + 0.25 * root->stride() : 2, threads_,
      [&](int k) { bounds_[terms[k]] = closed_[terms[k]] ? 0 : residual_.bound_with(terms[k]); });
  std::vector<Violation> found;
  for (const int j : terms) {
    if (bounds_[j] > limit(j)) found.push_back({j, (bounds_[j] - limit(j)) / norms_[j]});
  }
  // The worst are likely to belong, and the rest may be satisfied once those are in.
  std::ranges::stable_sort(found, std::greater{}, &Violation::gain);
  return found;
}

// Among all the terms. With moments kept as rows, that is a pass over the data.
std::vector<ActiveSet::Violation> ActiveSet::search() {
  std::vector<int> terms(moments_.terms);
  std::iota(terms.begin(), terms.end(), 0);
  std::vector<Violation> found = violations(terms);
  if (moments_.cross.root()) {
    const auto count = std::min(terms.size(), std::max<std::size_t>(kLeastNear, active_.size()));
    std::ranges::nth_element(terms, terms.begin() + count, std::greater{},
                             [&](int j) { return bounds_[j] / scales_[j].hi; });
    near_.assign(terms.begin(), terms.begin() + count);
    std::ranges::sort(near_);
  }
  return found;
}

// False if none could enter. A dependent term enters alone, and only if it can replace others at
// a lower penalty.
bool ActiveSet::admit(const std::vector<Violation>& found) {
  const int before = factor_.order(), most = before + std::max(kLeastEntering, before / 2);
  for (const auto& [j, gain] : found) {
    const double product = residual_.product_with(j).hi;
    if ((penalty_.positive ? product : std::abs(product)) <= limit(j)) continue;
    const bool first = factor_.order() == before;
    if (!append({j, product > 0 ? 1.0 : -1.0, {}})) {
      if (first && penalty_.lasso > 0) break;
      remove(factor_.order() - 1);
      if (!first) break;
    }
    if (factor_.order() == most) break;
  }
  return factor_.order() > before;
}

bool ActiveSet::is_stationary() const {
  return std::ranges::all_of(active_, [&](const Active& active) {
    const auto [j, sign, coefficient] = active;
    const Wide held = weigh({penalty_.ridge}, j) * coefficient + pull_on(active);
    return std::abs((residual_.product_with(j) - held).hi) <= 1e4 * tolerance(j);
  });
}

bool ActiveSet::ill_conditioned() const {
  for (int k = 0; k < factor_.order(); ++k) {
    if (factor_.pivot(k) < 1e-19 * square(norms_[active_[k].term])) return true;
  }
  return false;
}

Regression ActiveSet::result() const {
  Regression fit{WideArray(moments_.terms), residual_.centred_squares(), {}};
  for (const Active& active : active_) fit.coefficients.set(active.term, active.coefficient);
  if (!intercept_) {
    fit.mean_residual = residual_.mean();
    fit.squares += moments_.weight * residual_.mean() * residual_.mean();
  }
  if (fit.squares.hi <= System::kFloor * square(size_)) fit.squares = {};
  return fit;
}

}  // namespace gramian
