#include "gramian/sgd/columns.hpp"

#include "gramian/sgd/kernels.hpp"

namespace gramian::sgd {

Vector filled(std::size_t size, double value, int threads) {
  Vector values(size);
  over_columns(static_cast<int>(size), threads, [&](int begin, int end) {
    std::fill(values.begin() + begin, values.begin() + end, value);
  });
  return values;
}

double dot(const double* a, const double* b, int count, int threads) {
  return over_columns(count, threads, sgd_kernels().dot, a, b).of[0];
}

void scale(Vector& values, double factor, int threads) {
  over_columns(static_cast<int>(values.size()), threads, sgd_kernels().scale, values.data(),
               factor);
}

void add_multiple(const double* from, double factor, Vector& to, int threads) {
  over_columns(static_cast<int>(to.size()), threads, sgd_kernels().add_multiple, from, factor,
               to.data());
}

}  // namespace gramian::sgd
