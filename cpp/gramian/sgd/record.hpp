#pragma once

#include "gramian/sgd/summary.hpp"

namespace gramian::sgd {

// Rows in which a column is zero say little of it if its mean is small beside its spread.
template <class T>
GRAMIAN_INLINE auto is_common(T weight, T mean, T squares) {
  return 16.0 * weight * (mean * mean) > squares;
}

// Adds zeros to an uncommon column's summary, from the weight `stamp` up to `weight`.
template <class T>
GRAMIAN_INLINE void catch_up(T& mean, T& squares, T stamp, double weight, double per_weight) {
  const T later = mean * (stamp * per_weight);
  squares += mean * (weight - stamp) * later;
  mean = later;
}

// All that a ledger keeps of a column but its coefficient, in one cache line.
struct alignas(64) Record {
  bool is_common() const { return sgd::is_common(stamp, mean, squares); }

  double mean, low_mean, squares, peak, iterate, gradient;
  double stamp;  // The weight of the rows that the summary covers.
  float length;  // Its part in Rest::length.
  float rounding;
};

}  // namespace gramian::sgd
