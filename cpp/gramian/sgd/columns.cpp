#include "gramian/sgd/columns.hpp"

#include <numeric>

namespace gramian::sgd {

double dot(const double* a, const double* b, int count, int threads) {
  const auto pass = [=](int begin, int end) {
    return Totals<1>{std::transform_reduce(a + begin, a + end, b + begin, 0.0)};
  };
  return over_columns(count, threads, pass).of[0];
}

void add_multiple(const double* from, double factor, Vector& to, int threads) {
  over_columns(static_cast<int>(to.size()), threads, [=, out = to.data()](int begin, int end) {
    for (int j = begin; j < end; ++j) out[j] += factor * from[j];
  });
}

}  // namespace gramian::sgd
