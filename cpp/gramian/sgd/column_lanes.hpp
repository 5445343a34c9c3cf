// Writes a pass over columns once, for whole batches of them and for those left over. Only
// *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"
#include "gramian/input/element.hpp"
#include "gramian/sgd/scales.hpp"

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
  template <class Struct>
  GRAMIAN_INLINE T operator()(const Struct* array, double Struct::* field) const {
    double values[sizeof(T) / sizeof(double)];
    for (int k = 0; double& value : values) value = array[j + k++].*field;
    return At{0}(values);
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

  // As Scales::information.
  GRAMIAN_INLINE T information(const sgd::ScalesIn& of, bool centred) const {
    const T squares = (*this)(of.squares);
    return centred ? squares : squares + of.weight * (*this)(of.mean.hi) * (*this)(of.mean.hi);
  }
  // The least sum of squares that the column counts as having.
  GRAMIAN_INLINE T floor(const sgd::ScalesIn& of, sgd::Floor shared) const {
    if (shared.enough <= 1) return T(0);
    const T lacking = xsimd::max(shared.enough - (*this)(of.entries), T(0));
    return lacking * (shared.squares / (shared.enough - 1));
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
