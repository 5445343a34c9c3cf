// Arrays with an entry for each column, and passes over them. There may be millions of columns, and
// only a few stored entries in each.
#pragma once

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <vector>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/matrix.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/base/wide_array.hpp"

namespace gramian::sgd {

using Vector = Array<double>;

Vector filled(std::size_t size, double value, int threads = 1);
inline Vector zeros(std::size_t size, int threads = 1) { return filled(size, 0, threads); }

struct WideVector {
  Vector hi, lo;

  WideOut begin() { return {hi.data(), lo.data()}; }
  WideIn begin() const { return {hi.data(), lo.data()}; }
  Wide operator[](std::ptrdiff_t j) const { return begin()[j]; }
  void set(std::ptrdiff_t j, Wide value) { begin().set(j, value); }
};

inline WideVector wide_zeros(std::size_t size, int threads = 1) {
  return {zeros(size, threads), zeros(size, threads)};
}

template <int Count>
struct Totals {
  double of[Count];
};

// x to a whole power, for a double or a Batch.
template <class T>
GRAMIAN_INLINE T raised(T x, int power) {
  T result(1.0);
  for (; power > 0; power /= 2, x *= x) {
    if (power % 2) result *= x;
  }
  return result;
}

// The threads that it pays to use for each of a run of passes over the columns.
inline int column_threads(int count, int requested) {
  return plan_threads(requested, count, 8.0 * count);
}

// Calls pass(arguments..., begin, end) for blocks of columns that no thread count changes. If it
// returns Totals, they are added up in order.
template <class Pass, class... Arguments>
auto over_columns(int count, int threads, Pass pass, const Arguments&... arguments) {
  // The longest fill a huge page, so that two threads seldom fault in the same one.
  const int size = std::clamp(round_up(ceil_div(count, 4), kMaxLanes), 1 << 12, 1 << 18);
  if (count <= size) return pass(arguments..., 0, count);
  const int blocks = ceil_div(count, size);
  const auto run = [&](int, std::int64_t block) {
    checkpoint(size);
    const int begin = static_cast<int>(block) * size;
    return pass(arguments..., begin, std::min(count, begin + size));
  };
  threads = plan_threads(threads, blocks, HUGE_VAL);  // The caller has weighed the cost.
  using Part = decltype(run(0, 0));
  if constexpr (std::is_void_v<Part>) {
    parallel_for(blocks, threads, run);
  } else {
    std::vector<Part> parts(blocks);
    parallel_for(blocks, threads, [&](int, std::int64_t block) { parts[block] = run(0, block); });
    Part sum{};
    for (const Part& part : parts) {
      for (std::size_t k = 0; k < std::size(sum.of); ++k) sum.of[k] += part.of[k];
    }
    return sum;
  }
}

double dot(const double* a, const double* b, int count, int threads = 1);
inline double dot(const Vector& a, const Vector& b, int threads = 1) {
  return dot(a.data(), b.data(), static_cast<int>(a.size()), threads);
}

void scale(Vector& values, double factor, int threads);

// to += factor * from
void add_multiple(const double* from, double factor, Vector& to, int threads = 1);

}  // namespace gramian::sgd
