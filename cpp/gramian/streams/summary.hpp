// The moments of a stretch of a stream, in which old rows may count for less.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Rows are summed in blocks of this many halflives, within which the square of a value of 1e-100
// still has all its digits after the discount.
constexpr double kBlockHalflives = 128;
// Unusable rows age the others and add nothing. Below this count all is forgotten, before the
// sums underflow.
constexpr double kLeastCount = 0x1p-200;

// A row's age is the number of rows after it, usable or not, and its weight is multiplied by its
// discount, 2^(-age / halflife). An infinite halflife forgets nothing.
struct Summary {
  // Their log_weight is the sum of discount * log(weight): a row is that share of an observation.
  Moments moments;
  std::int64_t length = 0;  // All the rows, usable or not.
  double count = 0;         // The sum of the discounts of the usable rows.
};

// Throws BadValue.
Summary summarise(const Data& data, double halflife, int threads);

// The rows of `older` followed by those of `newer`.
Summary join(Summary older, const Summary& newer, double halflife);

}  // namespace gramian
