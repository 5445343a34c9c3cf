// Stages and sums the rows of a run. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/interrupt.hpp"
#include "gramian/many/run_factor.hpp"

namespace gramian::GRAMIAN_TARGET {

// sum + a b, for a sum that began at a bias of four times what its terms can come to. Then
// each step of its high word is exact, as in the careful kernel of linalg/products.simd.cpp.
GRAMIAN_INLINE WideBatch plus_biased(WideBatch sum, WideBatch a, Batch b) {
  const Batch next = plus_product(sum.hi, a.hi, b), step = next - sum.hi;
  const WideBatch product = exact_product(a.hi, b);
  const Batch lost = kFusedFma ? xsimd::fms(a.hi, b, step) : (product.hi - step) + product.lo;
  return {next, sum.lo + plus_product(lost, a.lo, b)};
}

GRAMIAN_INLINE WideBatch plus_biased(WideBatch sum, WideBatch a, WideBatch b) {
  sum.lo = plus_product(sum.lo, a.hi, b.lo);
  return plus_biased(sum, a, b.hi);
}

GRAMIAN_INLINE WideBatch unbiased(WideBatch sum, Batch bias) {
  return exact_sum(sum.hi - bias, sum.lo);
}

template <class Number>
void stage_as(const ManyModel& model, const ExactRows& from, WideIn shifts, int count, WideOut to,
              Index row_stride, Index entry_stride) {
  for (Index i = 0; i < count; i += kLanes) {
    const Index rows = count - i < kLanes ? count - i : kLanes;
    const auto put_word = [&](double* place, Batch word) GRAMIAN_LAMBDA_INLINE {
      if (row_stride == 1 && rows == kLanes) return store(place, word);
      double lanes[kLanes];
      store(lanes, word);
      unrolled<kLanes>([&](int r) GRAMIAN_LAMBDA_INLINE {
        if (r < rows) place[r * row_stride] = lanes[r];
      });
    };
    const auto put = [&](Index entry, Number value) GRAMIAN_LAMBDA_INLINE {
      const Index place = entry * entry_stride + i * row_stride;
      put_word(to.hi + place, high(value));
      if constexpr (kCareful<Number>) put_word(to.lo + place, value.lo);
    };
    const Batch weight = load(from.weights + i);
    Number root = make<Number>(xsimd::sqrt(weight));
    if constexpr (kCareful<Number>) {
      const WideBatch exact = square_root(make<Number>(weight));
      const Mask present = weight > Batch(0.0);
      root = {select(present, exact.hi, Batch(0.0)), select(present, exact.lo, Batch(0.0))};
    }
    if (model.intercept) put(0, root);
    for (Index j = 0; j < model.variables(); ++j) {
      const Index at = j * from.stride + i;
      const WideBatch value{load(from.values + at), from.low ? load(from.low + at) : Batch(0.0)};
      const Number shifted = difference<Number>(value, broadcast(shifts[j]));
      put(model.intercept + j, from.unweighted ? shifted : root * shifted);
    }
  }
}

inline void stage(const ManyModel& model, const ExactRows& from, WideIn shifts, int count,
                  WideOut to, Index row_stride, Index entry_stride) {
  (to.lo ? stage_as<WideBatch> : stage_as<Batch>)(model, from, shifts, count, to, row_stride,
                                                  entry_stride);
}

// By Cauchy-Schwarz, the product of two columns' norms bounds each partial sum.
inline void add_carefully(const RunShape& shape, WideIn rows, int count, WideOut sums,
                          double* norms) {
  const Index width = shape.width;
  for (Index j = 0; j < width; j += kLanes) {
    Batch squares(0.0);
    for (Index k = 0; k < count; ++k) {
      const Batch entries = load(rows.hi + k * width + j);
      squares = plus_product(squares, entries, entries);
    }
    store(norms + j, 2.0 * xsimd::sqrt(squares));
  }
  constexpr int kHeight = kRegisters / 4;
  for (Index i = 0; i < shape.entries; i += kHeight) {
    for (Index j = aligned(i); j < shape.entries; j += kLanes) {
      const auto bias = [&](int r) GRAMIAN_LAMBDA_INLINE { return norms[i + r] * load(norms + j); };
      WideBatch block[kHeight];
      unrolled<kHeight>([&](int r) GRAMIAN_LAMBDA_INLINE { block[r] = {bias(r), Batch(0.0)}; });
      for (Index k = 0; k < count; ++k) {
        const WideBatch right = load(rows + (k * width + j));
        unrolled<kHeight>([&](int r) GRAMIAN_LAMBDA_INLINE {
          block[r] = plus_biased(block[r], right, broadcast(rows[k * width + i + r]));
        });
      }
      unrolled<kHeight>([&](int r) GRAMIAN_LAMBDA_INLINE {
        const WideOut total = sums + ((i + r) * width + j);
        store(total, load(total) + WideBatch{block[r].hi - bias(r), block[r].lo});
      });
    }
  }
}

inline void add(const RunShape& shape, WideIn rows, int count, WideOut sums, double* scratch) {
  const Index width = shape.width;
  checkpoint(count * width * width);
  if (sums.lo) return add_carefully(shape, rows, count, sums, scratch);
  for (Index i = 0; i < shape.entries; i += kRows) {
    cross(rows.hi, width, count, i, aligned(i), width,
          [=](int r, Index j, Batch products) GRAMIAN_LAMBDA_INLINE {
            double* const sum = sums.hi + (i + r) * width + j;
            store(sum, load(sum) + products);
          });
  }
}

}  // namespace gramian::GRAMIAN_TARGET
