// The moments of a stretch of a stream, in which old rows may count for less.
#pragma once

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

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
