// One round of refinement, with an error-free product in plain doubles (Ozaki, Ogita, Oishi and
// Rump, 2012): the first solution x is cut to about 20 bits, and so is a leading part of the matrix
// S, so that their product is exact. The residual r = b - S x then has some 70 bits.
#include "gramian/solve/together.hpp"

#include <bit>

#include "gramian/base/interrupt.hpp"
#include "gramian/linalg/multiply.hpp"

namespace gramian {
namespace {

// Rounds numbers of at most `bound` to a grid on which they have `bits` bits.
class Cut {
 public:
  Cut(double bound, int bits)
      : bias_(bound > 0 ? std::ldexp(1.5, std::ilogb(bound) + 53 - bits) : 0) {}
  double operator()(double value) const { return (value + bias_) - bias_; }

 private:
  double bias_;
};

}  // namespace

std::vector<Solved> solve_together(const Symmetric& matrix, int count,
                                   std::span<const double> scales, const Cholesky& cholesky,
                                   int threads) {
  const int terms = static_cast<int>(scales.size());
  const int bits = (53 - static_cast<int>(std::bit_width(scales.size()))) / 2;
  // Everything is scaled by these powers of two, which is exact and leaves S's entries below 2.
  std::vector<double> units(terms), ratios(terms);
  for (int j = 0; j < terms; ++j) {
    if (scales[j] == 0) continue;
    units[j] = std::ldexp(1.0, std::ilogb(scales[j]));
    ratios[j] = scales[j] / units[j];
  }
  Matrix inverse = cholesky.inverse(), leading(terms, terms), trailing(terms, terms);
  const Cut cut_entry(1, bits);
  for (int i = 0; i < terms; ++i) {
    const WideIn row = matrix.row(i);
    for (int j = 0; j <= i; ++j) {
      const double hi = row.hi[j] * units[i] * units[j], lo = row.lo[j] * units[i] * units[j];
      leading[i][j] = leading[j][i] = cut_entry(hi);
      trailing[i][j] = trailing[j][i] = (hi - leading[i][j]) + lo;
    }
    for (int j = 0; j < terms; ++j) inverse[i][j] *= ratios[i] * ratios[j];
    checkpoint(10 * terms);
  }
  const auto for_each_entry = [&](auto visit) {
    for (int y = 0; y < count; ++y) {
      const WideIn b = matrix.row(terms + y);
      for (int j = 0; j < terms; ++j) visit(y, j, b[j]);
      checkpoint(terms);
    }
  };

  Matrix r(count, terms);
  for_each_entry([&](int y, int j, Wide b) { r[y][j] = b.hi * units[j]; });
  Matrix x = times_transpose(r, inverse, threads);
  for (int y = 0; y < count; ++y) {
    const Cut cut(euclidean_norm(x[y], terms), bits);
    std::transform(x[y], x[y] + terms, x[y], cut);
  }
  Matrix product = times_transpose(x, leading, threads);
  for_each_entry(
      [&](int y, int j, Wide b) { r[y][j] = (r[y][j] - product[y][j]) + b.lo * units[j]; });
  product = times_transpose(x, trailing, threads);
  for_each_entry([&](int y, int j, Wide) { r[y][j] -= product[y][j]; });
  const Matrix step = times_transpose(r, inverse, threads);

  // b' S^-1 b = b' x + r' (x + step), which the step's error reaches only through the small r.
  std::vector<Solved> solutions;
  for (int y = 0; y < count; ++y) {
    WideArray values(terms);
    double correction = 0;
    for (int j = 0; j < terms; ++j) {
      values.set(j, {x[y][j] * units[j]});
      correction += r[y][j] * (x[y][j] + step[y][j]);
    }
    const Wide explained = dot(matrix.row(terms + y), values.begin(), terms) + Wide{correction};
    for (int j = 0; j < terms; ++j) values.set(j, exact_sum(values[j].hi, step[y][j] * units[j]));
    solutions.push_back({std::move(values), explained});
    checkpoint(5 * terms);
  }
  return solutions;
}

}  // namespace gramian
