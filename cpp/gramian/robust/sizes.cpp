#include "gramian/robust/sizes.hpp"

#include <algorithm>
#include <tuple>

#include "gramian/base/interrupt.hpp"
#include "gramian/base/random.hpp"
#include "gramian/input/element.hpp"

namespace gramian::robust {
namespace {

constexpr std::int64_t kBlock = 4096;

// Moves the values that pass the test to the front, with no branch on it. Returns their number.
template <class Test>
std::int64_t partition(std::span<double> values, Test passes) {
  std::int64_t front = 0;
  for (double& slot : values) {
    const double value = slot;
    slot = values[front];
    values[front] = value;
    front += passes(value);
  }
  return front;
}

// Two values that enclose the given fraction's quantile, unless a random sample of n^(2/3) is off
// by more than `reach` standard deviations (Floyd and Rivest, 1975).
std::pair<double, double> enclose(std::span<const double> values, double fraction, double reach) {
  Random random(0);
  std::vector<double> sample;
  for (auto left = static_cast<int>(square(std::cbrt(values.size())) / 2); left > 0; --left) {
    const double value = values[random.below(std::ssize(values))];
    if (!std::isnan(value)) sample.push_back(value);
  }
  const auto count = static_cast<double>(sample.size()), margin = reach * std::sqrt(count) / 2 + 1;
  const double low = fraction * count - margin, high = fraction * count + margin;
  return {low < 0 ? 0 : select(sample, static_cast<std::int64_t>(low)),
          high >= count ? kInfinity : select(sample, static_cast<std::int64_t>(high))};
}

struct Bracketed {
  Bracket counts;
  std::vector<double> between;

  void add(const Bracket& more, const double* sizes) {
    counts = {counts.below_low + more.below_low, counts.up_to_low + more.up_to_low,
              counts.up_to_high + more.up_to_high, counts.between + more.between};
    between.insert(between.end(), sizes, sizes + more.between);
  }
};

Bracketed bracket(std::span<const double> sizes, double low, double high) {
  Bracketed found;
  double block[kBlock];
  for (std::int64_t i = 0; i < std::ssize(sizes); i += kBlock) {
    const std::int64_t length = std::min<std::int64_t>(kBlock, std::ssize(sizes) - i);
    found.add(loss_kernels().bracket(&sizes[i], length, low, high, block), block);
  }
  return found;
}

}  // namespace

// Quickselect. std::nth_element, which mispredicts every other comparison, is left the last few
// values, or all that remain after too many bad pivots.
double select(std::span<double> values, std::int64_t index) {
  for (int round = 0; round < 48 && values.size() > 8; ++round) {
    checkpoint(4 * std::ssize(values));
    const double a = values.front(), b = values[values.size() / 2], c = values.back();
    const double pivot = std::max(std::min(a, b), std::min(std::max(a, b), c));
    std::int64_t front = partition(values, [pivot](double value) { return value < pivot; });
    if (front == 0) {
      front = partition(values, [pivot](double value) { return value == pivot; });
      if (index < front) return pivot;
    }
    values = index < front ? values.first(front) : values.subspan(front);
    if (index >= front) index -= front;
  }
  std::nth_element(values.begin(), values.begin() + index, values.end());
  return values[index];
}

// Only the sizes strictly between two bounds are copied. Those equal to one are counted, since in
// an exact fit they can be most of the rows.
std::pair<double, double> Sizes::neighbours(std::int64_t lower, std::int64_t upper) const {
  for (double reach = 3.5;; reach *= 4) {
    double low = 0, high = kInfinity;
    if (std::ssize(values) > kBlock) {
      std::tie(low, high) = enclose(values, static_cast<double>(lower) / count, reach);
    }
    const auto bracket_chunk = [&](std::int64_t begin, std::int64_t length) {
      return bracket(values.subspan(begin, length), low, high);
    };
    Bracketed all;
    reduce(bracket_chunk,
           [&](const Bracketed& part) { all.add(part.counts, part.between.data()); });
    if (lower <= all.counts.below_low || upper > all.counts.up_to_high) continue;
    const std::int64_t index = lower - 1 - all.counts.up_to_low, next = index + upper - lower;
    const auto is_between = [&](std::int64_t i) { return i >= 0 && i < all.counts.between; };
    const double first = is_between(index) ? select(all.between, index) : index < 0 ? low : high;
    if (upper == lower) return {first, first};
    if (!is_between(next)) return {first, next < 0 ? low : high};
    // Selection has left the greater sizes after the one that it found.
    return {first, *std::min_element(all.between.begin() + next, all.between.end())};
  }
}

double Sizes::median() const {
  const auto [lower, upper] = neighbours((count + 1) / 2, count / 2 + 1);
  return lower / 2 + upper / 2;
}

TwoSums Sizes::sum(TwoSums (*kernel)(const double*, std::int64_t, double), double cutoff) const {
  TwoSums total;
  reduce([&](std::int64_t begin, std::int64_t n) { return kernel(&values[begin], n, cutoff); },
         [&](TwoSums part) { total = {total.first + part.first, total.second + part.second}; });
  return total;
}

TwoSums Sizes::within(double cutoff) const { return sum(loss_kernels().within, cutoff); }

// The sum is concave and rising in 1 / cutoff^2, so Newton's method in that variable closes in
// from one side after its first step.
double Sizes::bisquare_cutoff(double total, double cutoff) const {
  for (int step = 0; step < 200; ++step) {
    const auto [loss, slope] = sum(loss_kernels().bisquare, cutoff);
    if (loss == total) break;
    const double factor = std::clamp(1 + (total - loss) / slope, 0.1, 1e6);
    cutoff /= std::sqrt(factor);
    if (std::abs(factor - 1) < 1e-6) break;  // The error that is left is about its square.
  }
  return cutoff;
}

Influence Sizes::influence(Loss loss) const {
  Influence total;
  reduce(
      [&](std::int64_t begin, std::int64_t length) {
        return loss_kernels().influence(&values[begin], length, loss);
      },
      [&](const Influence& part) {
        total = {total.loss + part.loss, total.weight + part.weight, total.squares + part.squares,
                 total.slope + part.slope, total.slope_squares + part.slope_squares};
      });
  return total;
}

void Sizes::mark(double threshold, Flags flags) const {
  reduce(
      [&](std::int64_t begin, std::int64_t length) {
        const auto rows = std::min<std::int64_t>(length, std::ssize(flags.inliers) - begin);
        loss_kernels().mark(&values[begin], rows, threshold, &flags.inliers[begin],
                            &flags.outliers[begin]);
        return true;
      },
      [](bool) {});
}

}  // namespace gramian::robust
