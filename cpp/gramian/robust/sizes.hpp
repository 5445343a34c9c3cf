// Order statistics and sums of a vector of residual sizes, in linear time and with threads.
#pragma once

#include <span>

#include "gramian/base/interrupt.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/robust/loss.hpp"

namespace gramian::robust {

// The value that sorting would put at `index`. Reorders the values, of which none is NaN.
double select(std::span<double> values, std::int64_t index);

// A flag of each kind for each row. One that is absent gets neither.
struct Flags {
  std::span<bool> inliers, outliers;
};

struct Sizes {
  std::span<double> values;  // As loss.hpp describes them.
  std::int64_t count = 0;    // Those that are not NaN.
  int threads = 0;

  double smallest(std::int64_t rank) const { return neighbours(rank, rank).first; }  // From 1.
  double median() const;
  // The number of sizes up to `cutoff`, and the sum of their squares.
  TwoSums within(double cutoff) const;
  double bisquare_loss(double cutoff) const { return sum(loss_kernels().bisquare, cutoff).first; }
  // The cutoff at which the bisquare losses sum to `total`, from a guess of the right magnitude.
  double bisquare_cutoff(double total, double guess) const;
  Influence influence(Loss loss) const;
  void mark(double threshold, Flags flags) const;

  // Calls merge(compute(begin, length)) for each chunk of the vector, merging in order.
  template <class Compute, class Merge>
  void reduce(Compute compute, Merge merge) const {
    const Chunks chunks(std::ssize(values), 0.3);
    reduce_in_order(
        chunks.count(), chunks.threads(threads),
        [&](int, std::int64_t chunk) {
          const std::int64_t length = chunks.end(chunk) - chunks.begin(chunk);
          checkpoint(4 * length);
          return compute(chunks.begin(chunk), length);
        },
        merge);
  }

 private:
  // The sizes of two ranks that are equal or consecutive.
  std::pair<double, double> neighbours(std::int64_t lower, std::int64_t upper) const;
  TwoSums sum(TwoSums (*kernel)(const double*, std::int64_t, double), double cutoff) const;
};

}  // namespace gramian::robust
