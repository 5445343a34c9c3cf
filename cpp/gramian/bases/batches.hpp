// Goes through a column that is not padded to whole vectors. Only *.simd.cpp files include this.
#pragma once

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {

// Calls visit(values, first, count) for each batch of x. The last is padded with NaN.
template <class Visit>
GRAMIAN_INLINE void for_each_batch(const double* x, int rows, Visit visit) {
  int first = 0;
  for (; first + kLanes <= rows; first += kLanes) visit(load(x + first), first, kLanes);
  if (first == rows) return;
  double last[kLanes];
  for (int i = 0; i < kLanes; ++i) last[i] = first + i < rows ? x[first + i] : __builtin_nan("");
  visit(load(last), first, rows - first);
}

GRAMIAN_INLINE void store_first(int count, double* to, Batch values) {
  double last[kLanes];
  store(count == kLanes ? to : last, values);
  for (int i = 0; count < kLanes && i < count; ++i) to[i] = last[i];
}

}  // namespace gramian::GRAMIAN_TARGET
