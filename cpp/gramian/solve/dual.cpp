// For the weighted rows Z, (Z'Z + ridge I) b = Z'y is solved by b = Z'a, where
// (Z Z' + ridge I) a = y; at a ridge of 0 that is the b of least norm. Z Z' is formed and factored
// in plain doubles, and a is refined against Z itself in double-double.
#include "gramian/solve/dual.hpp"

#include <algorithm>
#include <optional>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/random.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/linalg/cholesky.hpp"
#include "gramian/linalg/root_kernels.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// Each refinement then gains three digits at the least.
constexpr double kLeastDualEigenvalue = 1e-11;
constexpr int kMostRefinements = 7, kMostProbes = 4;

// Z Z', from the moments of the transpose.
Symmetric row_products(const Root& z, int terms, int threads) {
  Data transpose;
  transpose.rows = terms;
  for (int i = 0; i < z.rows(); ++i) {
    const Strided row{reinterpret_cast<const std::byte*>(z.column(0).hi + i), 8 * z.stride()};
    transpose.x.push_back({Type::f64, false, {1}, {{0, terms, row, {}}}});
  }
  Moments moments = accumulate_roughly(transpose, threads);
  moments.cross.add_outer(moments.weight, moments.mean.begin(), moments.mean.begin());
  return std::move(moments.cross);
}

class Dual {
 public:
  // `products` is z z', made regular where z is centred.
  Dual(const Moments& moments, const Root& z, Symmetric products, double ridge, int threads)
      : moments_(moments), z_(z), ridge_(ridge), threads_(threads), scales_(z.rows()) {
    for (int i = 0; i < z.rows(); ++i) {
      if (z.column(moments.variables())[i].hi == 0) continue;  // Dropped, or of no weight.
      products.set(i, i, products(i, i) + Wide{ridge});
      if (!(products(i, i).hi > 1e-200)) return;
      scales_[i] = 1 / std::sqrt(products(i, i).hi);
    }
    cholesky_.emplace(products, scales_, kLeastDualEigenvalue, threads);
  }

  bool well_conditioned() const { return cholesky_ && cholesky_->well_conditioned(); }

  // The sine of the angle by which the input's rounding, or ours, could turn the span of the rows.
  double doubt() const {
    double noise = 0;
    for (int j = 0; j < moments_.terms; ++j) noise += square(moments_.noise(j));
    const double least = cholesky_->least_eigenvalue();
    return 10 * std::ranges::max(scales_) * std::sqrt(noise / least) + 1e-14 / least;
  }

  // A coefficient can be estimated if its unit vector is in the span of the rows. Then what that
  // span leaves of any vector has a zero there, which for a random one is otherwise rare.
  bool estimates_nothing() const {
    const int terms = moments_.terms;
    std::vector<char> free(terms);
    const double limit = doubt();
    Random random(0);
    WideArray v(terms), spanned(terms);
    for (int probe = 0; probe < kMostProbes; ++probe) {
      for (int j = 0; j < terms; ++j) {
        v.set(j, {static_cast<double>(random.next() >> 11) * 0x1p-52 - 1});
      }
      WideArray a(z_.stride());
      add_solution(sweep(nullptr, v, true), a);
      sweep(&a, spanned, false);
      for (int j = 0; j < terms; ++j) free[j] |= std::abs(v[j].hi - spanned[j].hi) > limit;
      if (std::ranges::count(free, false) == 0) return true;
    }
    return false;
  }

  // All but `mean_residual`. Nothing if the refinement does not settle.
  std::optional<Regression> regress(int variable) const {
    const int length = z_.stride(), terms = moments_.terms;
    WideArray a(length), fitted(length), b(terms), before(terms);
    for (int round = 0; round <= kMostRefinements; ++round) {
      if (round > 1) fitted = sweep(nullptr, b, true);
      WideArray left(length);
      add_scaled(left.begin(), Wide{1}, z_.column(variable), length);
      add_scaled(left.begin(), Wide{-1}, fitted.begin(), length);
      add_scaled(left.begin(), Wide{-ridge_}, a.begin(), length);
      add_solution(left, a);
      std::swap(b, before);
      // Only the first round is sure to be followed by one that needs Z b.
      fitted = sweep(&a, b, round == 0);
      if (round == 0) continue;
      double step = 0, size = 0;
      for (int j = 0; j < terms; ++j) {
        const double spread = std::sqrt(moments_.cross.diagonal(j).hi);
        step += std::abs((b[j].hi - before[j].hi) + (b[j].lo - before[j].lo)) * spread;
        size += std::abs(b[j].hi) * spread;
      }
      if (!(step <= 1e-14 * size)) continue;
      WideArray residuals(a.size());
      add_scaled(residuals.begin(), Wide{ridge_}, a.begin(), a.size());
      return Regression{std::move(b), dot(residuals.begin(), residuals.begin(), a.size()), {}};
    }
    return {};
  }

 private:
  // In one pass over Z: sets b = Z'a if `a` is given, and then returns Z b if `multiply`.
  WideArray sweep(const WideArray* a, WideArray& b, bool multiply) const {
    const RootKernels& kernels = root_kernels();
    const int terms = moments_.terms, length = z_.stride();
    const int block = std::max(16, 16384 / length), blocks = ceil_div(terms, block);
    WideArray total(length);
    reduce_in_order(
        blocks, plan_threads(threads_, blocks, 0.6 * terms * length),
        [&](int, std::int64_t index) {
          WideArray sum(length);
          const int first = static_cast<int>(index) * block;
          const int count = std::min(block, terms - first);
          if (a) kernels.dots(z_.column(first), count, length, a->begin(), b.begin() + first);
          if (multiply)
            kernels.combine(z_.column(first), count, length, b.begin() + first, sum.begin());
          checkpoint(std::int64_t{40} * block * length);
          return sum;
        },
        [&](const WideArray& sum) { add_scaled(total.begin(), Wide{1}, sum.begin(), length); });
    return total;
  }

  // a += about (Z Z' + ridge I)^-1 right
  void add_solution(const WideArray& right, WideArray& a) const {
    std::vector<double> step(z_.rows());
    for (int i = 0; i < z_.rows(); ++i) step[i] = right[i].hi * scales_[i];
    cholesky_->forward(step);
    cholesky_->backward(step);
    for (int i = 0; i < z_.rows(); ++i) a.set(i, a[i] + Wide{step[i] * scales_[i]});
  }

  const Moments& moments_;
  const Root& z_;
  double ridge_;
  int threads_;
  std::vector<double> scales_;
  std::optional<Cholesky> cholesky_;
};

Root with_means(const Moments& moments, const Root& centred) {
  const int count = moments.variables(), length = centred.stride();
  Root z(centred.rows(), count + 1);
  for (int j = 0; j <= count; ++j) {
    std::copy_n(centred.column(j).hi, length, z.column(j).hi);
    std::copy_n(centred.column(j).lo, length, z.column(j).lo);
    if (j < count) add_scaled(z.column(j), moments.mean[j], centred.column(count), length);
  }
  return z;
}

// Whether nothing here can overflow, and nothing needs the normal equations' judgement of rank:
// no term is a constant blurred by rounding, and a ridge is not lost beside the squares.
bool is_plain(const Moments& moments, double squares, double ridge) {
  if (!(squares > 1e-100 && squares + ridge < 1e100)) return false;
  if (ridge > 0) return ridge > 1e-16 * squares;
  for (int j = 0; j < moments.terms; ++j) {
    const double own = moments.cross.diagonal(j).hi;
    if (own > 0 && own <= 4 * square(moments.noise(j))) return false;
  }
  return true;
}

// The moments of the terms divided by their scales.
Moments standardized(const Moments& moments, const Penalty& penalty) {
  const Root& z = *moments.cross.root();
  const int count = moments.variables();
  Moments result = moments;
  Root scaled(z.rows(), count + 1);
  WideArray squares(count);
  for (int j = 0; j <= count; ++j) {
    const Wide factor = j < moments.terms ? Wide{1} / penalty.scale(moments, j) : Wide{1};
    std::fill_n(scaled.column(j).hi, z.stride(), 0.0);
    std::fill_n(scaled.column(j).lo, z.stride(), 0.0);
    add_scaled(scaled.column(j), factor, z.column(j), z.stride());
    if (j == count) break;
    result.mean.set(j, moments.mean[j] * factor);
    squares.set(j, moments.cross.diagonal(j) * factor * factor);
  }
  result.cross = Symmetric(std::move(scaled), std::move(squares), moments.cross.packing());
  return result;
}

// Empty if the refinement does not settle.
std::vector<Regression> regress_targets(const Moments& moments, bool intercept, const Dual& dual) {
  std::vector<Regression> fits;
  for (int y = moments.terms; y < moments.variables(); ++y) {
    std::optional<Regression> fit = dual.regress(y);
    if (!fit) return {};
    if (!intercept) {
      fit->mean_residual =
          moments.mean[y] - dot(moments.mean.begin(), fit->coefficients.begin(), moments.terms);
    }
    fits.push_back(std::move(*fit));
  }
  return fits;
}

}  // namespace

std::vector<std::vector<Regression>> regress_by_rows(const Moments& moments, bool intercept,
                                                     std::span<const double> ridges,
                                                     bool standardize, int threads) {
  std::vector<std::vector<Regression>> fits(ridges.size());
  const Root* const centred = moments.cross.root();
  if (!centred) return fits;
  if (standardize) {
    const Penalty penalty{.standardize = true};
    fits = regress_by_rows(standardized(moments, penalty), intercept, ridges, false, threads);
    for (int j = 0; j < moments.terms; ++j) {
      const Wide factor = Wide{1} / penalty.scale(moments, j);
      for (std::vector<Regression>& of_ridge : fits) {
        for (Regression& fit : of_ridge) fit.coefficients.set(j, fit.coefficients[j] * factor);
      }
    }
    return fits;
  }
  double squares = 0;
  for (int j = 0; j < moments.terms; ++j) {
    squares += moments.cross.diagonal(j).hi;
    if (!intercept) squares += moments.weight.hi * square(moments.mean[j].hi);
  }
  const auto plain = [&](double ridge) { return is_plain(moments, squares, ridge); };
  if (std::ranges::none_of(ridges, plain)) return fits;

  std::optional<Root> uncentred;
  const Root& z = intercept ? *centred : uncentred.emplace(with_means(moments, *centred));
  Symmetric products = row_products(z, moments.terms, threads);
  if (intercept) {
    // The roots of the weights are a null vector of Z Z', in which y has no part.
    const WideIn roots = z.column(moments.variables());
    products.add_outer({squares / moments.rows / moments.weight.hi}, roots, roots);
  } else if (std::ranges::max(ridges) > 0) {
    const Dual unpenalised(moments, z, products, 0, threads);  // Independent rows span a constant.
    if (!unpenalised.well_conditioned() || unpenalised.doubt() > 1) return fits;
  }
  for (std::size_t k = 0; k < ridges.size(); ++k) {
    if (!plain(ridges[k])) continue;
    const Dual dual(moments, z, products, ridges[k], threads);
    if (!dual.well_conditioned() || (ridges[k] == 0 && !dual.estimates_nothing())) continue;
    fits[k] = regress_targets(moments, intercept, dual);
  }
  return fits;
}

}  // namespace gramian
