// The SIMD vocabulary of the target being compiled. Only *.simd.cpp files include this.
//
// The linker keeps one copy of any inline function that is not inlined, whichever target it was
// compiled for. So kernels take raw pointers and plain structs, and use no containers.
#pragma once

#include <utility>

// GCC 12 warns of its own AVX-512 intrinsics' deliberately undefined operands.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <xsimd/xsimd.hpp>
#pragma GCC diagnostic pop

#include "gramian/base/wide_array.hpp"

#define GRAMIAN_LAMBDA_INLINE __attribute__((always_inline))

namespace gramian::GRAMIAN_TARGET {

using Batch = xsimd::batch<double>;
using WideBatch = Pair<Batch>;

constexpr int kLanes = Batch::size;
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kRegisters = 32;
#else
constexpr int kRegisters = 16;
#endif

GRAMIAN_INLINE Batch load(const double* from) { return Batch::load_unaligned(from); }
GRAMIAN_INLINE void store(double* to, Batch value) { value.store_unaligned(to); }

GRAMIAN_INLINE WideBatch load(WideIn from) { return {load(from.hi), load(from.lo)}; }
GRAMIAN_INLINE void store(WideOut to, WideBatch value) {
  store(to.hi, value.hi);
  store(to.lo, value.lo);
}

GRAMIAN_INLINE WideBatch broadcast(Wide value) { return {Batch(value.hi), Batch(value.lo)}; }

// body(0), ..., body(Count - 1) with constant arguments, which keeps arrays in registers.
template <int Count, class Body>
GRAMIAN_INLINE void unrolled(Body body) {
  [&]<int... I>(std::integer_sequence<int, I...>) GRAMIAN_LAMBDA_INLINE {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

// body(value) with a constant argument, for a value from 1 to Max.
template <int Max, class Body>
GRAMIAN_INLINE void with_constant(int value, Body body) {
  if (value == Max) {
    body(std::integral_constant<int, Max>{});
  } else if constexpr (Max > 1) {
    with_constant<Max - 1>(value, body);
  }
}

}  // namespace gramian::GRAMIAN_TARGET
