#include "gramian/robust/loss.hpp"

#include "gramian/base/batch.hpp"
#include "gramian/input/element.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

void add_target(const Tile& shared, int target, const double* fitted, double rounding, bool first,
                double* sizes) {
  const Tile tile = shared;
  const Batch zero(0.0), infinity(kInfinity);
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch y = load(tile.column(target) + i);
    Batch size = xsimd::abs(y - load(fitted + i));
    size = xsimd::select(size <= xsimd::abs(y) * rounding, zero, size);
    if (!first) size = xsimd::sqrt(xsimd::fma(size, size, load(sizes + i) * load(sizes + i)));
    size = xsimd::select(size < infinity, size, infinity);
    store(sizes + i, xsimd::select(load(tile.column(0) + i) != zero, size, Batch(kNaN)));
  }
}

TwoSums weigh(const double* sizes, const double* prior, std::int64_t count, Loss loss, bool compare,
              double* weights) {
  const Batch zero(0.0), one(1.0), cutoff(loss.cutoff), inverse = one / cutoff;
  Batch changed = zero, largest = zero;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Batch size = load(sizes + i);
    Batch inside = one, outside = zero;
    if (loss.shape == Loss::Shape::huber) {
      outside = xsimd::select(size > cutoff, cutoff / size, zero);
      largest = xsimd::select(size > largest, size, largest);
    } else if (loss.shape == Loss::Shape::bisquare) {
      const Batch u = size * inverse, rest = xsimd::fnma(u, u, one);
      inside = rest * rest;
    }
    Batch weight = xsimd::select(size <= cutoff, inside, outside);
    if (prior) weight *= load(prior + i);
    if (compare) changed += xsimd::select(weight != load(weights + i), one, zero);
    store(weights + i, weight);
  }
  return {xsimd::reduce_add(changed), xsimd::reduce_max(largest)};
}

double reweigh(const Tile& shared, const double* weights, const Tile& result) {
  const Tile from = shared, to = result;
  const Batch zero(0.0);
  Batch rows = zero;
  for (int i = 0; i < from.padded_rows; i += kLanes) {
    const Batch weight = load(weights + i);
    const Batch factor = xsimd::sqrt(weight) / load(from.column(0) + i);
    const auto counts = weight > zero;
    rows += xsimd::select(counts, Batch(1.0), zero);
    for (int j = 0; j < from.columns; ++j) {
      store(to.column(j) + i, xsimd::select(counts, factor * load(from.column(j) + i), zero));
    }
  }
  return xsimd::reduce_add(rows);
}

void pull(const Tile& shared, const double* weights, double* residuals, double* sums) {
  const Tile tile = shared;
  const Batch zero(0.0);
  for (int i = 0; i < tile.padded_rows; i += kLanes) {
    const Batch weight = load(weights + i), root = load(tile.column(0) + i);
    store(residuals + i,
          xsimd::select(weight > zero, weight / (root * root) * load(residuals + i), zero));
  }
  constexpr int kMost = 8;  // Chains of multiply-adds, to hide their latency.
  for (int j = 0, left = tile.columns - 1; left > 0; j += kMost, left -= kMost) {
    with_constant<kMost>(left < kMost ? left : kMost, [&](auto count) GRAMIAN_LAMBDA_INLINE {
      Batch dots[count()];
      unrolled<count()>([&](int k) GRAMIAN_LAMBDA_INLINE { dots[k] = zero; });
      for (int i = 0; i < tile.padded_rows; i += kLanes) {
        unrolled<count()>([&](int k) GRAMIAN_LAMBDA_INLINE {
          dots[k] = xsimd::fma(load(residuals + i), load(tile.column(j + k) + i), dots[k]);
        });
      }
      unrolled<count()>([&](int k)
                            GRAMIAN_LAMBDA_INLINE { sums[j + k] += xsimd::reduce_add(dots[k]); });
    });
  }
}

TwoSums within(const double* sizes, std::int64_t count, double cutoff) {
  const Batch zero(0.0), one(1.0);
  Batch rows = zero, squares = zero;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Batch size = load(sizes + i);
    const auto inside = size <= Batch(cutoff);
    rows += xsimd::select(inside, one, zero);
    squares += xsimd::select(inside, size * size, zero);
  }
  return {xsimd::reduce_add(rows), xsimd::reduce_add(squares)};
}

TwoSums bisquare(const double* sizes, std::int64_t count, double cutoff) {
  const Batch zero(0.0), one(1.0), inverse(1 / cutoff);
  Batch loss = zero, slope = zero;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Batch u = load(sizes + i) * inverse;
    const Batch v = xsimd::select(u < one, u * u, xsimd::select(u >= one, one, zero));
    const Batch rest = one - v;
    loss += v * xsimd::fma(rest, rest, rest + one);
    slope += v * rest * rest;
  }
  return {xsimd::reduce_add(loss), 3 * xsimd::reduce_add(slope)};
}

Influence influence(const double* sizes, std::int64_t count, Loss loss) {
  const Batch zero(0.0), one(1.0), inverse(1 / loss.cutoff);
  Batch losses = zero, weights = zero, squares = zero, slopes = zero, slope_squares = zero;
  for (std::int64_t i = 0; i < count; i += kLanes) {
    const Batch size = load(sizes + i), present = xsimd::select(size >= zero, one, zero);
    const Batch u = xsimd::select(size > zero, size * inverse, zero), v = xsimd::min(u, one);
    Batch weight, slope;
    if (loss.shape == Loss::Shape::huber) {
      weight = present / xsimd::max(u, one);
      slope = xsimd::select(u <= one, present, zero);
      losses += v * (u - v * 0.5);
      squares += v * v;
    } else {
      const Batch rest = present - v * v;
      weight = rest * rest;
      slope = rest * (one - 5.0 * v * v);
      losses += (present - weight * rest) * (1.0 / 6);
      squares += v * v * weight * weight;
    }
    weights += weight;
    slopes += slope;
    slope_squares += slope * slope;
  }
  return {xsimd::reduce_add(losses), xsimd::reduce_add(weights), xsimd::reduce_add(squares),
          xsimd::reduce_add(slopes), xsimd::reduce_add(slope_squares)};
}

Bracket bracket(const double* sizes, std::int64_t count, double low, double high, double* out) {
  const Batch zero(0.0), one(1.0);
  Batch below = zero, up_to_low = zero, up_to_high = zero;
  std::int64_t copied = 0;
  // One word of flags for 64 rows, so that the loop over its bits is mispredicted but once.
  for (std::int64_t first = 0; first < count; first += 64) {
    std::uint64_t flags = 0;
    for (int i = 0; i < 64 && first + i < count; i += kLanes) {
      const Batch size = load(sizes + first + i);
      below += xsimd::select(size < Batch(low), one, zero);
      up_to_low += xsimd::select(size <= Batch(low), one, zero);
      up_to_high += xsimd::select(size <= Batch(high), one, zero);
      flags |= ((size > Batch(low)) & (size < Batch(high))).mask() << i;
    }
    for (; flags; flags &= flags - 1) out[copied++] = sizes[first + __builtin_ctzll(flags)];
  }
  const auto total = [](Batch counts) GRAMIAN_LAMBDA_INLINE {
    return static_cast<std::int64_t>(xsimd::reduce_add(counts));
  };
  return {total(below), total(up_to_low), total(up_to_high), copied};
}

void mark(const double* __restrict sizes, std::int64_t count, double cutoff,
          bool* __restrict inside, bool* __restrict outside) {
  for (std::int64_t i = 0; i < count; ++i) {
    inside[i] = sizes[i] <= cutoff;
    outside[i] = sizes[i] > cutoff;
  }
}

}  // namespace

const LossKernels loss_kernels{add_target, weigh,     reweigh, pull, within,
                               bisquare,   influence, bracket, mark};

}  // namespace gramian::GRAMIAN_TARGET
