// The passes that SGD makes over its rows, which dense and sparse storage each make their own way.
#pragma once

#include <memory>

#include "gramian/input/chunks.hpp"
#include "gramian/input/data.hpp"
#include "gramian/sgd/kernels.hpp"
#include "gramian/sgd/order.hpp"
#include "gramian/sgd/scales.hpp"
#include "gramian/sparse/reader.hpp"

namespace gramian::sgd {

// What is subtracted from each variable.
struct Centre {
  WideIn columns;
  Wide y;
};

// With residuals r = x . coef - y, the sums of w r^2 and of w r x.
struct Slope {
  double loss = 0;
  Vector gradient;

  void operator+=(const Slope& other) {
    loss += other.loss;
    add_multiple(other.gradient.data(), 1, gradient);
  }
};

// How the rate, and an iterate's weight in the average, change with the clock: the rows so far.
struct Schedule {
  double rate(double clock) const { return first_rate / std::sqrt(1 + clock / patience); }
  // The iterates up to a time have a weight that is a power of it, so that the average forgets its
  // start (Shamir and Zhang, 2013).
  double mass(double clock) const { return raised(clock / horizon, 3); }

  double first_rate, patience;
  double horizon;  // About where the clock will stop.
};

// A batch moves coefficient j by -rate * metric[j] * (the sum over its rows of unit * w *
// (r x_j + drift[j] + ridge * coef[j])), or by less where that would overshoot.
struct Steps {
  const double* metric;
  const double* drift;  // Null if there is none.
  double ridge;
  bool with_y;  // Else y counts as zero.
  double unit;  // 1 / the mean weight.
  std::int64_t batch;
  Schedule schedule;
  int walkers;  // How many walks share the pass, and so the clock.
};

// A run of steps, and the average of its iterates.
struct Walk {
  Vector position;
  double clock = 0;  // Rows before the position.
  Vector sum = zeros(position.size());
  double mass = 0;  // The average is sum / mass.
  double time = 0;  // The sum of the rows' rates.

  // Returns the weight in the average of the iterate that these rows led to.
  double advance(const Steps& steps, std::int64_t rows, double rates) {
    const double before = steps.schedule.mass(clock);
    clock += static_cast<double>(rows) * steps.walkers;
    const double share = steps.schedule.mass(clock) - before;
    mass += share;
    time += rates;
    return share;
  }
};

// The rows as they are stored.
struct Storage {
  const Data& data;
  const SparseData* sparse;  // Null if X is in `data`.
};

class RowPasses {
 public:
  RowPasses(std::int64_t count, int terms, double row_cost, int threads)
      : count(count),
        terms(terms),
        row_cost(row_cost),
        threads(threads),
        column_threads(sgd::column_threads(terms, threads)) {}
  virtual ~RowPasses() = default;

  // The other passes come after this one, and need at least one row.
  Scales scales() {
    if (count == 0) return Scales(terms);
    Scales first = measure(nullptr);
    if (first.cancelled) return measure(&first.mean);
    return first;
  }
  // Takes its sums about `means`, or if that is null about a value that each variable takes.
  virtual Scales measure(const WideVector* means) = 0;
  virtual Slope slope(const Centre& centre, const Vector& coef, bool with_y) const = 0;
  // Takes the blocks from order[positions.begin] up to order[positions.end].
  virtual void walk(const Centre& centre, const Steps& steps, const Order& order, Range positions,
                    Walk& walk) const = 0;
  virtual Storage storage() const = 0;

  // The batch size that suits the rows, unless one is asked for.
  virtual std::int64_t usual_batch() const = 0;
  // A multiple of the batch size.
  virtual std::int64_t block_rows(std::int64_t batch, double rate) const = 0;
  // A typical batch's largest curvature, given the mean squared length of a standardised row.
  virtual double batch_curvature(double length, std::int64_t batch) const = 0;

  double pass_cost() const { return row_cost * static_cast<double>(count); }

  const std::int64_t count;
  const int terms;
  const double row_cost;  // About the nanoseconds that a pass spends on a row.
  const int threads, column_threads;

 protected:
  // Adds up part(rows) over chunks of rows, in an order that no thread count changes. A part takes
  // about `column_cost` nanoseconds a column to set up and to add.
  template <class Make>
  auto total(double column_cost, Make part) const {
    using Part = decltype(part(Range{}));
    const Chunks chunks(count, row_cost, 2000 + column_cost * terms);
    std::optional<Part> sum;
    reduce_in_order(
        chunks.count(), chunks.threads(threads),
        [&](int, std::int64_t chunk) {
          return part(Range{chunks.begin(chunk), chunks.end(chunk)});
        },
        [&](Part&& next) {
          if (sum) {
            *sum += next;
          } else {
            sum = std::move(next);
          }
        });
    return std::move(sum).value();
  }
};

// `data` has one target and no basis, and must outlive the result.
std::unique_ptr<RowPasses> dense_passes(const Data& data, int threads);
std::unique_ptr<RowPasses> sparse_passes(const SparseData& data, int threads);

}  // namespace gramian::sgd
