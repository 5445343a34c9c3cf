// The residuals are biased sums. The bias is each row's own, so an outlier costs the others
// nothing.
#include "gramian/moments/decorrelation.hpp"

#include "gramian/base/batch.hpp"
#include "gramian/base/biased_sum.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Count` batches of rows go at once, since each sum waits for its last step. Unless `Full`, some
// rows are absent: they hold any finite numbers, and become zeros.
template <int Count, bool Full>
struct Strip {
  double* first;  // Its part of the tile's column 0.
  std::ptrdiff_t stride;
  Batch sizes[Count]{};

  GRAMIAN_INLINE double* values(int variable) const { return first + (1 + variable) * stride; }

  GRAMIAN_INLINE Batch if_present(int k, Batch value) const {
    if constexpr (Full) return value;
    return xsimd::select(load(first + k * kLanes) != Batch(0.0), value, Batch(0.0));
  }

  GRAMIAN_INLINE void measure(const Substitution& step) {
    const double* const own = values(step.variable);
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      sizes[k] = xsimd::fma(xsimd::abs(load(own + k * kLanes)), Batch(step.scale), sizes[k]);
    });
  }

  GRAMIAN_INLINE void subtract_level(const Substitution& parent) const {
    double* const own = values(parent.variable);
    const Batch level(parent.level);
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      store(own + k * kLanes, if_present(k, load(own + k * kLanes) - level));
    });
  }

  GRAMIAN_INLINE void take_residuals(const Substitution& child, const Parent* parents) const {
    double* const own = values(child.variable);
    const Batch reach(child.reach), level(child.level);
    BiasedResidual<Batch> residuals[Count];
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      residuals[k].start(load(own + k * kLanes), sizes[k] * reach);
    });
    for (int n = child.first; n < child.first + child.count; ++n) {
      const double* const parent = values(parents[n].variable);
      const Batch slope(parents[n].slope);
      unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
        residuals[k].subtract(slope, load(parent + k * kLanes));
      });
    }
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      store(own + k * kLanes, if_present(k, residuals[k].finish(level)));
    });
  }
};

// Takes strips from `row` on for as long as they fit, and returns the row after them.
template <int Count, bool Full>
[[gnu::noinline]] int apply_to_strips(const Tile tile, int row, const Substitution* steps,
                                      int count, const Parent* parents, Batch& largest) {
  for (; row + Count * kLanes <= tile.padded_rows; row += Count * kLanes) {
    Strip<Count, Full> strip{tile.column(0) + row, tile.stride};
    for (int s = 0; s < count; ++s) strip.measure(steps[s]);
    unrolled<Count>([&](int k) GRAMIAN_LAMBDA_INLINE {
      largest = xsimd::max(largest, strip.if_present(k, strip.sizes[k]));
    });
    // Parents come before their children, and must still be x when those read them.
    for (int s = count - 1; s >= 0; --s) {
      if (steps[s].count > 0) {
        strip.take_residuals(steps[s], parents);
      } else {
        strip.subtract_level(steps[s]);
      }
    }
  }
  return row;
}

double apply(const Tile& tile, const Substitution* steps, int count, const Parent* parents) {
  const bool full = tile.tally.rows == tile.padded_rows;
  const auto most = full ? apply_to_strips<4, true> : apply_to_strips<4, false>;
  Batch largest(0.0);
  const int done = most(tile, 0, steps, count, parents, largest);
  apply_to_strips<1, false>(tile, done, steps, count, parents, largest);
  return xsimd::reduce_max(largest);
}

}  // namespace

const DecorrelationKernels decorrelation_kernels{apply};

}  // namespace gramian::GRAMIAN_TARGET
