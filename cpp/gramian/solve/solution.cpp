#include "gramian/solve/solution.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/threads.hpp"
#include "gramian/penalties/active_set.hpp"
#include "gramian/solve/dual.hpp"

namespace gramian {
namespace {

// first + a . b, or exactly 0 where no more than rounding is left of it.
Wide sum_or_zero(Wide first, WideIn a, WideIn b, int count) {
  double size = std::abs(first.hi);
  for (int j = 0; j < count; ++j) size += std::abs(a[j].hi * b[j].hi);
  const Wide sum = first + dot(a, b, count);
  return std::abs(sum.hi) <= 1e-30 * size ? Wide{} : sum;
}

void check_range(const Moments& moments) {
  moments.check_overflow();
  if (moments.weight.hi < Moments::kSmallest) {
    throw BadValue(BadValue::Fault::magnitude, BadValue::Role::weights, 0);
  }
  for (int j = 0; j < moments.variables(); ++j) {
    const double squares = moments.cross.diagonal(j).hi;
    if (squares > 0 && squares < Moments::kSmallest) throw BadValue::magnitude(j, moments.terms);
  }
}

std::vector<int> all_terms(const Moments& moments) {
  std::vector<int> terms(moments.terms);
  std::iota(terms.begin(), terms.end(), 0);
  return terms;
}

}  // namespace

void check_solvable(const Moments& moments) {
  if (moments.rows == 0) {
    throw std::invalid_argument(moments.dropped == 0
                                    ? "no rows to fit: there are none, or none of positive weight"
                                    : "no rows to fit: all " + std::to_string(moments.dropped) +
                                          " were dropped for missing values");
  }
  check_range(moments);
}

Solution::Solution(std::shared_ptr<const Moments> given, SolveOptions chosen,
                   std::optional<PowerBasis> powers, const Matrix& start)
    : moments(std::move(given)), options(chosen), basis(powers) {
  check_solvable(*moments);
  if (options.penalty().selects()) {
    select(start);
    return;
  }
  std::vector<Regression> fits;
  if (moments->cross.root()) {
    const bool standardize = options.standardize && options.ridge > 0;
    fits = std::move(regress_by_rows(*moments, options.intercept, {&options.ridge, 1}, standardize,
                                     options.threads)[0]);
  }
  if (fits.empty()) {
    factor();
    estimate();
    return;
  }
  rank = options.ridge > 0 ? moments->terms + options.intercept : static_cast<int>(moments->rows);
  if (options.ridge == 0) collinear = all_terms(*moments);
  take(std::move(fits), {});
}

void Solution::select(const Matrix& start) {
  const Moments& m = *moments;
  rank = m.terms + options.intercept;
  if (basis) throw std::invalid_argument("a polynomial takes no lasso");
  if (start.rows() > 0 && (start.rows() != m.targets || start.columns() != rank)) {
    throw std::invalid_argument("the start does not match the moments");
  }
  // More terms than rows span a constant, unless the rows are dependent.
  centred =
      options.intercept || m.cross.root() || System(m, false, {}, options.threads).spans_constant();
  std::vector<Regression> fits(m.targets);
  std::vector<char> doubts(m.targets);
  for_each_index(m.targets, 2000 + 20 * square(m.terms), options.threads, [&](int y) {
    std::span<const double> guess;
    if (start.rows() > 0) guess = std::span(start[y] + options.intercept, m.terms);
    ActiveSet set(m, y, options.intercept, m.targets > 1 ? 1 : options.threads, guess);
    fits[y] = set.solve(options.penalty());
    doubts[y] = set.ill_conditioned();
  });
  ill_conditioned = std::ranges::count(doubts, true) > 0;
  take(std::move(fits), {});
}

const Solution& Solution::factored() const {
  return factored_.get([this] {
    auto multiplied = std::make_shared<Moments>(*moments);
    multiplied->cross.drop_root();
    SolveOptions smooth = options;
    smooth.lasso = 0;
    smooth.positive = false;
    return Solution(std::move(multiplied), smooth);
  });
}

// A ridge penalty, a least norm and the lack of an intercept all refer to plain powers, so those
// polynomials are solved there. Only if that would lose rank is the norm least in t instead.
void Solution::factor() {
  if (!basis || (options.intercept && options.ridge == 0)) {
    system_ = std::make_unique<System>(*moments, options.intercept, options.penalty(),
                                       options.threads, options.retry);
    if (!basis || system_->rank() > moments->terms) return;
  }
  auto plain = std::make_unique<const Moments>(in_plain_powers(*moments, *basis));
  check_range(*plain);
  auto system = std::make_unique<System>(*plain, options.intercept, options.penalty(),
                                         options.threads, options.retry);
  if (system_ && system->rank() < system_->rank()) return;
  plain_ = std::move(plain);
  system_ = std::move(system);
}

void Solution::estimate() {
  const Moments& m = solved();
  rank = system_->rank();
  ill_conditioned = system_->ill_conditioned();
  if (!options.intercept) {
    centred = options.ridge > 0 ? System(m, false, {}, options.threads).spans_constant()
                                : system_->spans_constant();
  }
  std::vector<Regression> fits = system_->regress_targets(options.threads);

  Collinearity found = system_->collinearity();
  collinear = std::move(found.terms);
  intercept_estimable_ = !found.with_intercept;
  if (basis && !plain_ && !collinear.empty()) {  // Every plain power mixes with the higher ones.
    collinear = all_terms(m);
    intercept_estimable_ = false;
  }
  take(std::move(fits), found.dependences);
}

void Solution::take(std::vector<Regression> fits, std::span<const Dependence> dependences) {
  const Moments& m = solved();
  const int terms = m.terms, skip = !options.intercept;
  predictor = {moments->mean, Matrix(m.targets, terms)};
  std::vector<WideArray> slopes;
  for (int y = terms; y < m.variables(); ++y) {
    Regression& fit = fits[y - terms];
    const Wide total = m.cross.diagonal(y) + (centred ? Wide{} : m.weight * m.mean[y] * m.mean[y]);
    ssr.push_back(fit.squares.hi);
    tss.push_back(total.hi);
    const double explained = (total - fit.squares).hi;
    ess.push_back(penalised() ? explained : std::max(explained, 0.0));
    predictor.centre.set(y, m.mean[y] - fit.mean_residual);
    slopes.push_back(std::move(fit.coefficients));
  }
  if (!dependences.empty() && m.targets > 0) move_to_least_norm(dependences, slopes);

  const Expansion table = !basis   ? Expansion{}
                          : plain_ ? expand_x_in_t(*basis)
                                   : expand_t_in_x(*basis);
  params = Matrix(m.targets, terms + 1 - skip);
  for_each_index(m.targets, 50 + 5.0 * terms, options.threads, [&](int y) {
    const WideIn b = slopes[y].begin();
    const Wide constant = -sum_or_zero(-m.mean[terms + y], m.mean.begin(), b, terms);
    for (int j = skip; j <= terms; ++j) {
      const Wide solved = j == 0 ? constant : b[j - 1];
      const Wide other =
          basis ? sum_or_zero(j == 0 ? constant : Wide{}, table[j].begin() + 1, b, terms) : solved;
      const double value = (plain_ ? solved : other).hi;
      if (!std::isfinite(value)) throw BadValue::magnitude(terms + y, terms);
      params[y][j - skip] = value + 0.0;  // Never -0.
      if (j > 0) predictor.slopes[y][j - 1] = (plain_ ? other : solved).hi;
    }
  });
}

double Solution::nobs() const {
  if (options.nobs) return *options.nobs;
  return options.frequency ? moments->weight.hi : static_cast<double>(moments->rows);
}

double Solution::df_resid() const {
  return penalised() ? kNaN : nobs() - rank - static_cast<double>(options.absorbed);
}

double Solution::scale(int y) const { return df_resid() > 0 ? ssr[y] / df_resid() : kNaN; }

double Solution::rsquared(int y) const { return tss[y] > 0 ? ess[y] / tss[y] : kNaN; }

Matrix Solution::covariance_root() const {
  if (!system_) return factored().covariance_root();
  const int terms = moments->terms, first = options.intercept, width = system_->width();
  Matrix root(parameters(), width);
  if (basis && !plain_) {
    const Expansion table = expand_t_in_x(*basis);
    for (int j = 0; j <= terms; ++j) system_->whiten(table[j][0], table[j].begin() + 1, root[j]);
  } else {
    if (options.intercept) system_->whiten(Wide{1}, WideArray(terms).begin(), root[0]);
    system_->whiten_units(root[first], width);
  }
  if (!intercept_estimable_) std::fill_n(root[0], width, kNaN);
  for (int j : collinear) std::fill_n(root[first + j], width, kNaN);
  return root;
}

const Matrix& Solution::whitener() const {
  return system_ ? whitener_.get([this] { return make_whitener(); }) : factored().whitener();
}

Matrix Solution::make_whitener() const {
  Matrix rows(1 + moments->terms, system_->width());
  system_->whiten_mean(rows[0]);
  if (plain_) {
    const Expansion table = expand_x_in_t(*basis);
    for (int j = 1; j < rows.rows(); ++j) system_->whiten({}, table[j].begin() + 1, rows[j]);
  } else {
    system_->whiten_units(rows[1], rows.columns());
  }
  return rows;
}

Matrix Solution::standard_errors() const {
  Matrix errors(params.rows(), parameters());
  const Matrix root = df_resid() > 0 ? covariance_root() : Matrix(parameters(), 0);
  Array<double> norms(parameters());
  for (int j = 0; j < parameters(); ++j) norms[j] = euclidean_norm(root[j], root.columns());
  for (int y = 0; y < errors.rows(); ++y) {
    const double sigma = std::sqrt(scale(y));
    for (int j = 0; j < parameters(); ++j) errors[y][j] = sigma * norms[j];
  }
  return errors;
}

}  // namespace gramian
