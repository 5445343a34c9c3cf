// The moments of each fold of the rows, from one pass.
#pragma once

#include <span>

#include "gramian/input/data.hpp"
#include "gramian/moments/moments.hpp"

namespace gramian {

// Each run of `count` rows is dealt out to the folds in an order that comes from the seed and the
// run's position. So the folds are of one size, and no sorting or period of the rows matters.
struct Dealing {
  int count = 1;
  std::uint64_t seed = 0;
  std::int64_t first_row = 0;  // The position of row 0 among all the rows.

  void deal(std::int64_t begin, std::span<std::int32_t> folds) const;
};

// Row i is in fold codes[i], or is dropped if that is -1. If `codes` is null, the rows are dealt.
// The same bits for any `threads`. Throws BadValue.
std::vector<Moments> sum_folds(const Data& data, const Dealing& dealing, const std::int32_t* codes,
                               int threads);

// The moments of all these parts. If they are kept as rows, and those are few, so is the result.
Moments merged(std::span<const Moments* const> parts, int threads);

}  // namespace gramian
