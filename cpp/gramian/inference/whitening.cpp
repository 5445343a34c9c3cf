#include "gramian/inference/whitening.hpp"

#include <algorithm>
#include <numeric>

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/algebra.hpp"

namespace gramian {
namespace {

// Whitening a row multiplies its rounding error by the root of the variance inflation factor.
constexpr double kCarefulFrom = 1e10;

Wide dot(const WideArray& a, const WideArray& b) { return dot(a.begin(), b.begin(), a.size()); }

void add_scaled(WideArray& y, Wide a, const WideArray& x) {
  add_scaled(y.begin(), a, x.begin(), y.size());
}

}  // namespace

Whitening::Whitening(const Solution& solved, const Matrix& whitener)
    : solution(solved), plain_axes(transposed(whitener)) {
  judge(whitener);
  order_columns();
  if (!careful && solution.collinear.empty()) return;
  for (int k = 0; k < width(); ++k) {
    std::copy_n(plain_axes[k], 1 + terms(), axes.emplace_back(1 + terms()).begin().hi);
    checkpoint(16 * terms());
  }
  if (!careful) return;
  refine_axes();
  for (int y = 0; y < targets(); ++y) fitted.push_back(refined_fit(y));
}

Whitening::Whitening(const Solution& solved, const Dummies& omitted)
    : solution(solved), levels(std::in_place, solved, omitted), plain_axes(levels->axes) {
  careful = !levels->complete;
  if (levels->complete) judge(levels->root);
}

std::vector<int> Whitening::first_axes() const {
  std::vector<int> first(plain_axes.columns(), width());
  for (int k = width() - 1; k >= 0; --k) {
    for (int j = 0; j < plain_axes.columns(); ++j) first[j] = plain_axes[k][j] != 0 ? k : first[j];
  }
  return first;
}

void Whitening::order_columns() {
  const std::vector<int> first_axis = first_axes();
  std::vector<int> columns(1 + terms());
  if (careful || std::ranges::is_sorted(first_axis)) return;
  std::iota(columns.begin(), columns.end(), 0);
  std::ranges::stable_sort(columns, {}, [&](int j) { return first_axis[j]; });
  order = std::move(columns);
  ordered_axes = Matrix(width(), 1 + terms());
  for (int k = 0; k < width(); ++k) {
    for (int j = 0; j <= terms(); ++j) ordered_axes[k][j] = plain_axes[k][order[j]];
    checkpoint(8 * terms());
  }
}

void Whitening::judge(const Matrix& whitener) {
  const Moments& moments = *solution.moments;
  for (int j = 1; j <= terms(); ++j) {
    const double spread = std::sqrt(moments.cross(j - 1, j - 1).hi);
    inflation =
        std::max(inflation, square(spread * euclidean_norm(whitener[j], whitener.columns())));
  }
  careful = inflation > kCarefulFrom;
  for (int y = 0; y < targets(); ++y) {
    sigma.push_back(std::sqrt(solution.ssr[y]) / std::sqrt(solution.nobs()));
    double parts = moments.cross(terms() + y, terms() + y).hi;
    for (int j = 0; j < terms(); ++j) {
      parts += square(solution.predictor.slopes[y][j] * std::sqrt(moments.cross(j, j).hi));
    }
    careful |= solution.ssr[y] > 0 && parts / kCarefulFrom > solution.ssr[y];
  }
  careful &= !solution.penalised();  // Refinement aims at the unpenalised answer.
}

// About the means, the Gram matrix is the weight sum beside the centred cross-products.
WideArray Whitening::times_gram(const WideArray& v) const {
  WideArray rest(terms()), image(1 + terms());
  for (int j = 0; j < terms(); ++j) rest.set(j, v[1 + j]);
  rest = solution.moments->cross.times(rest);
  image.set(0, solution.moments->weight * v[0]);
  for (int j = 0; j < terms(); ++j) image.set(1 + j, rest[j]);
  checkpoint(std::int64_t{40} * terms() * terms());
  return image;
}

// The regression on the design of a variable that has these sums of products with the columns.
WideArray Whitening::solve(const WideArray& products) const {
  WideArray combination(1 + terms());
  for (const WideArray& axis : axes) add_scaled(combination, dot(axis, products), axis);
  return combination;
}

// Those sums for a target that is shifted so as to have this mean.
WideArray Whitening::products_with(int y, Wide mean) const {
  WideArray products(1 + terms());
  products.set(0, solution.moments->weight * mean);
  for (int j = 0; j < terms(); ++j) products.set(1 + j, solution.moments->cross(terms() + y, j));
  return products;
}

// The tile's row for x = 0.
WideArray Whitening::origin() const {
  WideArray row(1 + terms());
  row.set(0, Wide{1});
  const Wide t = solution.basis ? -solution.basis->centre * Wide{solution.basis->gain} : Wide{};
  Wide power{1};
  for (int j = 0; j < terms(); ++j) row.set(1 + j, (power = power * t) - solution.moments->mean[j]);
  return row;
}

// The axes are the columns of an inverse Cholesky factor, which Gram-Schmidt in their own order
// leaves alone. So it takes out their rounding errors without turning them.
void Whitening::refine_axes() {
  for (int k = 0; k < width(); ++k) {
    const WideArray image = times_gram(axes[k]);
    WideArray axis = axes[k];
    for (int j = 0; j < k; ++j) add_scaled(axis, -dot(axes[j], image), axes[j]);
    const Wide squares = dot(axis, times_gram(axis));
    if (!(squares.hi > 0.25)) continue;  // An axis of zeros stands for a dependent term.
    axes[k] = WideArray(1 + terms());
    add_scaled(axes[k], Wide{1} / square_root(squares), axis);
  }
}

// The predictor's slopes are rounded to doubles: iterative refinement restores the rest.
WideArray Whitening::refined_fit(int y) const {
  const Wide centre = solution.predictor.centre[terms() + y];
  WideArray fit(1 + terms());
  for (int j = 0; j < terms(); ++j) fit.set(1 + j, {solution.predictor.slopes[y][j]});
  if (!solution.options.intercept) fit.set(0, -centre - dot(fit, origin()));
  for (int round = 0; round < 2; ++round) {
    WideArray left = products_with(y, solution.moments->mean[terms() + y] - centre);
    add_scaled(left, Wide{-1}, times_gram(fit));
    add_scaled(fit, Wide{1}, solve(left));
  }
  return fit;
}

std::vector<double> Whitening::explained(int y) const {
  const WideArray products =
      products_with(y, solution.centred ? Wide{} : solution.moments->mean[terms() + y]);
  std::vector<double> coordinates;
  WideArray plain(1 + terms());
  for (int k = 0; k < width(); ++k) {
    std::copy_n(plain_axes[k], plain.size(), plain.begin().hi);
    coordinates.push_back(dot(careful ? axes[k] : plain, products).hi / sigma[y]);
  }
  return coordinates;
}

double Whitening::noise(int y) const {
  double sum = solution.moments->noise(terms() + y);
  for (int j = 0; j < terms(); ++j) {
    sum += std::abs(solution.predictor.slopes[y][j]) * solution.moments->noise(j);
  }
  return sum;
}

const std::vector<Whitening::Constraint>& Whitening::constraints() const {
  if (levels && !solution.collinear.empty()) throw std::invalid_argument("this needs every column");
  return constraints_.get([this] { return find_constraints(); });
}

// Each is what is left of a dependent term after its regression on the design.
std::vector<Whitening::Constraint> Whitening::find_constraints() const {
  const Moments& moments = *solution.moments;
  const double root_weight = std::sqrt(moments.weight.hi);
  std::vector<Constraint> found;
  for (int j : solution.collinear) {
    const auto uses_term = [j](const WideArray& axis) { return axis[1 + j].hi != 0; };
    if (!solution.basis && std::ranges::any_of(axes, uses_term)) continue;
    WideArray left(1 + terms());
    left.set(1 + j, Wide{1});
    if (!solution.options.intercept) left.set(0, -origin()[1 + j]);
    double tolerance =
        1e-6 * std::sqrt(moments.cross(j, j).hi) + 1e-14 * std::abs(left[0].hi) * root_weight;
    add_scaled(left, Wide{-1}, solve(times_gram(left)));
    for (int i = 0; i < terms(); ++i) tolerance += 8 * std::abs(left[1 + i].hi) * moments.noise(i);
    found.push_back({std::move(left), tolerance / root_weight});
  }
  return found;
}

}  // namespace gramian
