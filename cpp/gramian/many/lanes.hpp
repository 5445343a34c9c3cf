// Arithmetic written once for plain and double-double numbers, single or a SIMD batch of them.
// Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"
#include "gramian/many/model.hpp"

namespace gramian::GRAMIAN_TARGET {

using Mask = Batch::batch_bool_type;

template <class Number>
constexpr bool kCareful = false;
template <class T>
constexpr bool kCareful<Pair<T>> = true;

GRAMIAN_INLINE Batch high(Batch value) { return value; }
GRAMIAN_INLINE Batch high(WideBatch value) { return value.hi; }

template <class Number, class T>
GRAMIAN_INLINE Number make(T hi, T lo = T(0.0)) {
  if constexpr (kCareful<Number>) {
    return {hi, lo};
  } else {
    return hi;
  }
}

// sum + a b
template <class Number>
GRAMIAN_INLINE Number plus_product(Number sum, Number a, Number b) {
  if constexpr (kCareful<Number>) {
    auto product = exact_product(a.hi, b.hi);
    product.lo = plus_product(plus_product(product.lo, a.hi, b.lo), a.lo, b.hi);
    return sum + product;
  } else if constexpr (kFusedFma) {
    using std::fma;
    return fma(a, b, sum);
  } else {
    return sum + a * b;
  }
}

// value - shift, with an error relative to the difference.
template <class Number, class T>
GRAMIAN_INLINE Number difference(Pair<T> value, Pair<T> shift) {
  if constexpr (kCareful<Number>) {
    return value - shift;
  } else {
    return (value.hi - shift.hi) + (value.lo - shift.lo);
  }
}

// The remainder of a fit that predicts `level` more than the target's shift at the terms' shifts.
// Its params are `stride` apart, from the intercept on.
template <class Shift>
GRAMIAN_INLINE Batch remainder_of(const double* params, std::ptrdiff_t stride, int terms,
                                  int target, Shift shift, Batch level) {
  WideBatch rest = shift(target) + exact_sum(level, -load(params));
  for (int j = 0; j < terms; ++j)
    rest -= make<WideBatch>(load(params + (1 + j) * stride)) * shift(j);
  return rest.hi;
}

// 1 where a weight is positive, and else 0.
GRAMIAN_INLINE Batch presence(Batch weight) {
  return select(weight > Batch(0.0), Batch(1.0), Batch(0.0));
}

// Adds one row, whose shifted values are `row`. `present` is 1 or 0.
template <class Number, class T>
GRAMIAN_INLINE void add_row(Number* sums, T weight, T present, const Number* row, int variables) {
  const Number w = make<Number>(weight);
  sums[0] += w;
  for (int i = 0; i < variables; ++i) {
    Number* const products = sums + triangle(i + 1) + 1;
    const Number weighted = w * row[i];
    products[-1] += weighted;
    for (int j = 0; j <= i; ++j) products[j] = plus_product(products[j], weighted, row[j]);
  }
  sums[sum_count(variables) - 1] += make<Number>(present);
}

// Hands out scratch space, which starts on a cache line.
class Arena {
 public:
  explicit Arena(double* space) : next_(space) {}

  template <class T>
  GRAMIAN_INLINE T* take(std::ptrdiff_t count) {
    T* const taken = reinterpret_cast<T*>(next_);
    next_ += count * (sizeof(T) / sizeof(double));
    return taken;
  }

 private:
  double* next_;
};

// An array that can live in registers where its size is known, which `Size` > 0 says.
template <class T, int Size>
struct LaneArray {
  T at[Size];
  GRAMIAN_INLINE LaneArray(Arena&, int) {}
};

template <class T>
struct LaneArray<T, 0> {
  T* at;
  GRAMIAN_INLINE LaneArray(Arena& arena, int size) : at(arena.take<T>(size)) {}
};

}  // namespace gramian::GRAMIAN_TARGET
