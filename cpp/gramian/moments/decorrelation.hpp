// A change of variables that lets plain sums keep the digits of correlated columns.
//
// A plain sum of products errs by about 1e-16 of the two columns' norms, which is too much where
// columns nearly cancel. So they are made to cancel first, row by row and without rounding error:
// a variable is replaced by its residual on a few earlier terms, its parents,
//   z = x - level - the sum of slope * parent.
// The moments of z are summed plainly, and those of x follow in double-double. The slopes decide
// only how well that works, never the answer, so those of a sample will do.
#pragma once

#include <optional>

#include "gramian/input/data.hpp"
#include "gramian/linalg/tile.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

struct Parent {
  int variable;
  double slope;
};

// How one variable changes.
struct Substitution {
  int variable;
  int first, count;  // Its range of `Decorrelation::parents`, which is empty for a mere parent.
  double level;
  double scale;  // The reciprocal of the variable's root mean square.
  double reach;  // The largest root mean square of a term of its sum.
};

// A row's size is the sum of |value| * scale over the substituted variables.
struct Decorrelation {
  std::vector<Substitution> substitutions;  // In the variables' order. Every parent has one.
  std::vector<Parent> parents;

  bool empty() const { return substitutions.empty(); }
  std::span<const Parent> parents_of(const Substitution& child) const {
    return std::span(parents).subspan(child.first, child.count);
  }

  // Turns x into z in a tile that is not yet weighted, and whose substituted variables are not
  // shifted. Returns the size of the largest row.
  double apply(const Tile& tile) const;
  // Whether `apply` was as good as exact, given the moments of x and the size of their largest row.
  bool was_exact(const Data& data, const Moments& moments, double largest_row) const;
  // The moments of x, from those of z.
  Moments restore(Moments moments) const;
};

struct DecorrelationKernels {
  double (*apply)(const Tile& tile, const Substitution* substitutions, int count,
                  const Parent* parents);
};
GRAMIAN_DISPATCH(DecorrelationKernels, decorrelation_kernels)

}  // namespace gramian
