// A factorisation S = L L' of the terms' sums of products, over the terms that are independent.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "gramian/linalg/symmetric.hpp"

namespace gramian {

// A term that is a combination of the pivots, to within `tolerance` (a root sum of squares).
struct Relation {
  int term;
  WideArray coefficients;  // On the first few pivots, in their order.
  double tolerance;
};

// What is known of each term before factoring, as root sums of squares.
struct Yardsticks {
  std::vector<double> spread;  // The scale of its entries in the matrix.
  std::vector<double> noise;   // What rounding alone could leave of it.
};

// The solution x of S x = b, and b' x.
struct Solved {
  WideArray coefficients;
  Wide explained;
};

// Vectors have an entry for each term.
class Factor {
 public:
  virtual ~Factor() = default;

  // The solution of S x = b that is zero outside the pivots.
  virtual WideArray solve(WideIn b) const = 0;
  // The same for each of the `count` rows that follow the terms' in the matrix, but to fewer
  // digits: about 14 of the coefficients and 19 of `explained`. None, where that would be no
  // quicker.
  virtual std::vector<Solved> solve_together(int /*count*/, int /*threads*/) const { return {}; }
  // Writes L^-1 v: `width()` numbers whose sum of squares is v' S^-1 v.
  virtual void whiten(WideIn v, double* out) const = 0;
  // The same for every unit vector e_j, at out + j * stride. The output must start as zeros.
  virtual void whiten_units(double* out, std::ptrdiff_t stride) const = 0;
  virtual int width() const = 0;

  std::vector<int> pivots;
  std::vector<Relation> relations;
  bool ill_conditioned = false;  // The scaled pivots' condition number is past about 1e9.

 protected:
  // The noise of each pivot passes into the term's residual.
  Relation relation_of(int term, WideArray coefficients, const Yardsticks& yardsticks) const {
    double squares = square(yardsticks.noise[term]);
    for (int k = 0; k < coefficients.size(); ++k) {
      squares += square(coefficients[k].hi * yardsticks.noise[pivots[k]]);
    }
    return {term, std::move(coefficients), std::sqrt(squares)};
  }
};

// Pivoted Cholesky in double-double, which reveals the rank. `matrix` may be larger than the terms.
std::unique_ptr<Factor> factor_carefully(const Symmetric& matrix, const Yardsticks& yardsticks,
                                         int max_rank);

// Cholesky in plain doubles, with solutions refined in double-double. Null unless the terms
// are well-conditioned, apart from those whose row is zero and a few dependent ones.
// With `retry`, a large matrix gets a second try, with other terms as the dependent ones.
// `matrix` must outlive the result.
std::unique_ptr<Factor> factor_quickly(const Symmetric& matrix, const Yardsticks& yardsticks,
                                       int threads, bool retry = true);

}  // namespace gramian
