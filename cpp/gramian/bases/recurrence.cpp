#include "gramian/bases/recurrence.hpp"

#include <cmath>
#include <limits>
#include <numeric>

#include "gramian/base/wide.hpp"
#include "gramian/bases/blocks.hpp"
#include "gramian/input/chunks.hpp"

namespace gramian {
namespace {

// The variance of values that differ, but by too little for their squares.
constexpr double kUnderflow = std::numeric_limits<double>::denorm_min();

// Stieltjes' procedure: a pass for each step, over few enough values to stay in the cache.
Orthogonal of_chunk(std::span<const double> x, int count) {
  const auto finite = std::ranges::find_if(x, [](double value) { return std::isfinite(value); });
  Orthogonal found{finite == x.end() ? 0 : *finite, std::vector<Step>(count)};
  double before = 1;
  for (int k = 0; k < count; ++k) {
    Wide norm, moment;
    for_each_block(0, std::ssize(x), 1 + k, [&](auto first, int rows) {
      const auto block =
          recurrence_kernels().sums(&x[first], rows, found.origin, found.steps.data(), k);
      norm = norm + Wide{block.norm};
      moment = moment + Wide{block.moment};
    });
    if (norm.hi == 0) {
      const auto differs = [&](double value) {
        return std::isfinite(value) && value != found.origin;
      };
      if (k == 1 && std::ranges::any_of(x, differs)) found.steps[k].ratio = kUnderflow;
      break;
    }
    // The last centre is in no polynomial, and may overflow alone.
    found.steps[k] = {std::isfinite(moment.hi) || k + 1 < count ? moment.hi / norm.hi : 0,
                      std::max(norm.hi / before, kUnderflow)};
    before = norm.hi;
  }
  return found;
}

using Vector = std::vector<double>;

double dot(const Vector& a, const Vector& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

// Lanczos' process on the two Jacobi matrices, one after the other along a diagonal.
Orthogonal merged(const Orthogonal& first, const Orthogonal& second) {
  const double rows = first.steps[0].ratio + second.steps[0].ratio;
  if (first.steps[0].ratio == 0) return second;
  if (second.steps[0].ratio == 0) return first;
  const std::size_t count = first.steps.size();
  Vector diagonal, before, next;
  for (const Orthogonal* part : {&first, &second}) {
    for (std::size_t k = 0; k < count; ++k) {
      const double root = std::sqrt(part->steps[k].ratio);
      diagonal.push_back(part->steps[k].centre + (part->origin - first.origin));
      before.push_back(k > 0 ? root : 0);
      next.push_back(k > 0 ? 0 : root);
    }
  }
  Orthogonal both{first.origin, std::vector<Step>(count)};
  std::vector<Vector> basis;
  for (Step& step : both.steps) {
    step.ratio = basis.empty() ? rows : dot(next, next);
    if (step.ratio == 0) {
      const bool spread = std::ranges::any_of(next, [](double value) { return value != 0; });
      if (basis.size() == 1 && spread) step.ratio = kUnderflow;
      break;
    }
    Vector& unit = basis.emplace_back(next);
    for (double& value : unit) value /= std::sqrt(step.ratio);
    for (std::size_t i = 0; i < 2 * count; ++i) {
      next[i] = diagonal[i] * unit[i];
      if (i == 0) continue;
      next[i] += before[i] * unit[i - 1];
      next[i - 1] += before[i] * unit[i];
    }
    step.centre = dot(unit, next);
    for (int round = 0; round < 2; ++round) {
      for (const Vector& earlier : basis) {
        const double share = dot(earlier, next);
        for (std::size_t i = 0; i < 2 * count; ++i) next[i] -= share * earlier[i];
      }
    }
  }
  return both;
}

Orthogonal orthogonal_on(std::span<const double> x, int steps, int threads) {
  const Chunks chunks(std::ssize(x), steps * (0.15 + 0.025 * steps),
                      1000 + 10 * steps * steps * steps);
  Orthogonal total{0, std::vector<Step>(steps)};
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        return of_chunk(x.first(chunks.end(chunk)).subspan(chunks.begin(chunk)), steps);
      },
      [&](const Orthogonal& part) { total = merged(total, part); });
  return total;
}

void recurrence_basis(std::span<const double> x, std::span<const Step> steps, double* out) {
  const int degree = static_cast<int>(steps.size());
  for_each_block(0, std::ssize(x), degree, [&](auto first, int rows) {
    recurrence_kernels().basis(&x[first], rows, steps.data(), degree, out + first, std::ssize(x));
  });
}

}  // namespace gramian
