#include "gramian/solve/powers.hpp"

#include "gramian/moments/accumulate.hpp"

namespace gramian {
namespace {

// The powers of a + b u in those of u, by Pascal's rule.
Expansion expand(Wide a, double b, int degree) {
  Expansion table(degree + 1, WideArray(degree + 1));
  table[0].set(0, Wide{1});
  for (int k = 1; k <= degree; ++k) {
    for (int j = 0; j <= k; ++j) {
      table[j].set(k, a * table[j][k - 1] + (j > 0 ? Wide{b} * table[j - 1][k - 1] : Wide{}));
    }
  }
  return table;
}

}  // namespace

PowerBasis choose_basis(const Data& data, int degree, int threads) {
  const Moments moments = accumulate_roughly(data, threads);
  PowerBasis basis{degree, moments.mean[0]};
  const double squares = moments.cross(0, 0).hi;
  if (squares > 0 && squares < Moments::kSmallest) throw BadValue::magnitude(0, 1);
  if (squares <= square(moments.noise(0))) {
    basis.rounding = 1;
  } else {
    basis.gain = std::ldexp(1, -std::ilogb(2 * std::sqrt(squares / moments.weight.hi)));
  }
  return basis;
}

Expansion expand_x_in_t(const PowerBasis& basis) {
  return expand(basis.centre, 1 / basis.gain, basis.degree);
}

Expansion expand_t_in_x(const PowerBasis& basis) {
  if (std::abs(std::ilogb(basis.gain)) * basis.degree > 900) throw BadValue::magnitude(0, 1);
  return expand(-basis.centre * Wide{basis.gain}, basis.gain, basis.degree);
}

Moments in_plain_powers(const Moments& moments, const PowerBasis& basis) {
  const Expansion table = expand_x_in_t(basis);
  std::vector<WideArray> map(moments.terms, WideArray(moments.terms));
  for (int i = 0; i < moments.terms; ++i) {
    for (int j = 0; j <= i; ++j) map[i].set(j, table[1 + j][1 + i]);
  }
  Moments plain = moments.transform(map, table[0].begin() + 1);
  for (int i = 0; i < moments.terms; ++i) {
    const bool lost = plain.cross(i, i).hi == 0 && moments.cross(i, i).hi > 0;
    if (lost) plain.cross.set(i, i, {Moments::kUnderflow});
  }
  return plain;
}

}  // namespace gramian
