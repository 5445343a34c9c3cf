// The rows on which candidates are screened and fits are begun. Their number does not grow with n.
#pragma once

#include "gramian/numeric/random.hpp"
#include "gramian/robust/rows.hpp"

namespace gramian::robust {

using RowNumbers = std::vector<std::int64_t>;

// One random row from each of `wanted` equal stretches of those that take part, so that sorted
// data and blocks of outliers get their fair share. All of them, if there are no more.
RowNumbers draw_rows(const Census& census, std::int64_t wanted, Random& random);

// Adds rows for each coefficient that the drawn ones say little or nothing about, such as that of
// a rare category. Else the search would leave it at 0, and call that category's rows outliers.
void add_rare_rows(const Data& data, const Frame& frame, Random& random, int threads,
                   RowNumbers& drawn);

class Subsample {
 public:
  Subsample(const Data& whole, const RowNumbers& drawn, const Frame& frame);

  const Excerpt data;
  const Block block;

 private:
  const Census census_;
  AlignedVector sizes_, weights_;

 public:
  Rows rows;
};

}  // namespace gramian::robust
