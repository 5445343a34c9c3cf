// A = L D L' for the normal equations of a fit in each SIMD lane.
// Only *.simd.cpp files include this.
#pragma once

#include "gramian/many/lanes.hpp"

namespace gramian::GRAMIAN_TARGET {

// A `Line` has one term and one target, and its arrays live in registers.
template <class Number, bool Line>
class LaneFactor {
 public:
  static constexpr int kVariables = Line ? 2 : 0;

  GRAMIAN_INLINE LaneFactor(const ManyModel& model, Arena& arena)
      : model_(model),
        cross_(arena, triangle(variables())),
        reciprocal_(arena, variables()),
        units_(arena, kAtOnce * variables()),
        work_(arena, kAtOnce * variables()) {}

  GRAMIAN_INLINE int terms() const { return Line ? 1 : model_.terms; }
  GRAMIAN_INLINE int variables() const { return Line ? 2 : model_.variables(); }
  // Of the lower triangle of the variables' products, which the caller fills. The terms' rows are
  // A.
  GRAMIAN_INLINE Number* row(int i) { return cross_.at + triangle(i); }

  // Puts L in the place of A, and calls visit(j, pivot) with each entry of D.
  template <class Visit>
  GRAMIAN_INLINE void factor(Visit visit) {
    in_steps([&](auto count, int first) GRAMIAN_LAMBDA_INLINE {
      Number explained[kAtOnce];
      for (Number& sum : explained) sum = number(0);
      // The step's rows share their pass over the rows before it, and then finish one by one.
      forward<count>([&](int c) { return row(first + c); }, 0, 0, first, work_.at, explained);
      for (int c = 0; c < count; ++c) {
        const int j = first + c;
        forward<1>([&](int) { return row(j); }, 0, first, j, work_.at + c, explained + c);
        const Number pivot = row(j)[j] - explained[c];
        reciprocal_.at[j] = number(1) / pivot;
        visit(j, high(pivot));
      }
    });
  }

  // Replaces v by inv(D) inv(L) v, and returns v' inv(A) v.
  GRAMIAN_INLINE Number forward(Number* v) {
    Number explained = number(0);
    forward<1>([v](int) { return v; }, 0, 0, terms(), work_.at, &explained);
    return explained;
  }

  // Completes `forward`, to inv(A) v.
  GRAMIAN_INLINE void backward(Number* v) {
    for (int j = terms() - 1; j >= 0; --j) {
      for (int k = 0; k < j; ++k) v[k] = plus_product(v[k], -v[j], row(j)[k]);
    }
  }

  GRAMIAN_INLINE void find_inverse_diagonal(Batch* diagonal) {
    in_steps([&](auto count, int first) GRAMIAN_LAMBDA_INLINE {
      const auto unit = [&](int c) { return units_.at + c * variables(); };
      Number variances[kAtOnce];
      for (int c = 0; c < count; ++c) {
        variances[c] = number(0);
        for (int k = first; k < terms(); ++k) unit(c)[k] = number(k == first + c);
      }
      forward<count>(unit, first, first, terms(), work_.at, variances);
      for (int c = 0; c < count; ++c) diagonal[first + c] = high(variances[c]);
    });
  }

 private:
  // Vectors that share one pass over L. A wide fit is bound by reading L from the cache.
  static constexpr int kAtOnce = Line || kCareful<Number> ? 1 : 4;

  GRAMIAN_INLINE static Number number(double value) { return make<Number>(Batch(value)); }

  // Over the first `end` terms, replaces each v(c) by inv(D) inv(L) v(c), and adds
  // v' inv(A) v to explained[c]. The vectors are taken as zero before entry `begin`. A call can
  // `resume` at the `end` of the last, given the same `work`.
  template <int Count, class Vectors>
  GRAMIAN_INLINE void forward(Vectors v, int begin, int resume, int end, Number* work,
                              Number* explained) {
    for (int j = resume; j < end; ++j) {
      Number rest[Count];
      unrolled<Count>([&](int c) GRAMIAN_LAMBDA_INLINE { rest[c] = v(c)[j]; });
      for (int k = begin; k < j; ++k) {
        unrolled<Count>([&](int c) GRAMIAN_LAMBDA_INLINE {
          rest[c] = plus_product(rest[c], work[k * kAtOnce + c], row(j)[k]);
        });
      }
      unrolled<Count>([&](int c) GRAMIAN_LAMBDA_INLINE {
        const Number scaled = v(c)[j] = rest[c] * reciprocal_.at[j];
        work[j * kAtOnce + c] = -rest[c];
        explained[c] = plus_product(explained[c], rest[c], scaled);
      });
    }
  }

  // Calls step(count, first) to cover the terms, with a constant count.
  template <class Step>
  GRAMIAN_INLINE void in_steps(Step step) {
    int first = 0;
    for (; kAtOnce > 1 && first + kAtOnce <= terms(); first += kAtOnce) {
      step(std::integral_constant<int, kAtOnce>{}, first);
    }
    for (; first < terms(); ++first) step(std::integral_constant<int, 1>{}, first);
  }

  const ManyModel& model_;
  LaneArray<Number, triangle(kVariables)> cross_;
  LaneArray<Number, kVariables> reciprocal_, units_, work_;
};

}  // namespace gramian::GRAMIAN_TARGET
