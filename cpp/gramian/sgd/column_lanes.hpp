// Writes a pass over columns once, for whole batches of them and for those left over. Only
// *.simd.cpp files include this.
#pragma once

#include "gramian/input/element.hpp"
#include "gramian/sgd/summary.hpp"
#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {

// Reads and writes column j of any array, or a Batch of columns from j on.
template <class T>
struct At {
  int j;

  GRAMIAN_INLINE T operator()(const double* array) const {
    if constexpr (std::is_same_v<T, double>) {
      return array[j];
    } else {
      return load(array + j);
    }
  }
  GRAMIAN_INLINE Pair<T> operator()(WideIn array) const {
    return {(*this)(array.hi), (*this)(array.lo)};
  }
  GRAMIAN_INLINE void set(double* array, T value) const {
    if constexpr (std::is_same_v<T, double>) {
      array[j] = value;
    } else {
      store(array + j, value);
    }
  }
  GRAMIAN_INLINE void set(WideOut array, Pair<T> value) const {
    set(array.hi, value.hi);
    set(array.lo, value.lo);
  }

  // As Summary::information.
  GRAMIAN_INLINE T information(const sgd::SummaryIn& of, bool centred) const {
    const T squares = (*this)(of.squares);
    return centred ? squares : squares + of.weight * (*this)(of.mean.hi) * (*this)(of.mean.hi);
  }
};

template <class Body>
GRAMIAN_INLINE void in_lanes(int begin, int end, Body body) {
  for (; begin + kLanes <= end; begin += kLanes) body(At<Batch>{begin});
  for (; begin < end; ++begin) body(At<double>{begin});
}

// body(at, sums) adds to `Count` sums of its own type.
template <int Count, class Body>
GRAMIAN_INLINE sgd::Totals<Count> sum_in_lanes(int begin, int end, Body body) {
  Batch sums[Count];
  unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = 0.0; });
  for (; begin + kLanes <= end; begin += kLanes) body(At<Batch>{begin}, sums);
  sgd::Totals<Count> totals;
  unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE { totals.of[k] = xsimd::reduce_add(sums[k]); });
  for (; begin < end; ++begin) body(At<double>{begin}, totals.of);
  return totals;
}

}  // namespace gramian::GRAMIAN_TARGET
