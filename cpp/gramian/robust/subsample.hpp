// The rows on which candidates are screened and fits are begun. Their number does not grow with n.
#pragma once

#include <functional>

#include "gramian/base/random.hpp"
#include "gramian/input/excerpt.hpp"
#include "gramian/robust/weighted_rows.hpp"

namespace gramian::robust {

using RowNumbers = std::vector<std::int64_t>;

// One random row from each of `wanted` equal stretches of those that take part, so that sorted
// data and blocks of outliers get their fair share. All of them, if there are no more. The order is
// random.
RowNumbers draw_rows(const Census& census, std::int64_t wanted, Random& random);

class Subsample {
 public:
  Subsample(Excerpt excerpt, const Coordinates& coordinates, int threads);

  const Excerpt data;
  const ExcerptBlock block;
  const Coordinates& coordinates;
  const int threads;  // The user's limit, or 0.

  WeightedRows& rows() { return desk(0).rows; }
  // Calls task(rows, k) for each k below `count`, on threads that each have WeightedRows of their
  // own.
  void share_out(std::int64_t count, const std::function<void(WeightedRows&, std::int64_t)>& task);

 private:
  struct Desk {
    explicit Desk(const Subsample& sample);

    AlignedVector sizes, weights;
    WeightedRows rows;
  };
  Desk& desk(int worker);

  const Census census_;
  std::vector<std::unique_ptr<Desk>> desks_;
};

// `excerpt` holds the `drawn` rows. To them this adds rows for each coefficient that they say
// little or nothing about, such as that of a rare category. Else the search would leave it at 0,
// and call that category's rows outliers.
std::unique_ptr<Subsample> complete_subsample(const Data& data, const Census& census,
                                              const Coordinates& coordinates, Excerpt excerpt,
                                              RowNumbers drawn, Random& random, int threads);

}  // namespace gramian::robust
