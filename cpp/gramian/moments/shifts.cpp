#include "gramian/moments/shifts.hpp"

#include "gramian/moments/rough_factor.hpp"

namespace gramian {
namespace {

// How many spreads a mean may lie from its shift, which costs the square of that in accuracy:
// where the variables need all the digits of double-double, and where they need far fewer.
constexpr double kNear = 1.5, kFar = 30;

// Zero for a mean within `reach` spreads of it.
WideArray round_shifts(const Moments& guide, double reach) {
  WideArray shifts(guide.variables());
  for (int j = 0; j < guide.variables(); ++j) {
    const double spread = std::sqrt(guide.cross.diagonal(j).hi / guide.weight.hi);
    const Wide mean = guide.mean[j];
    if (!(spread > 0)) {
      shifts.set(j, mean);
    } else if (std::abs(mean.hi) > reach * spread) {
      const double grid = std::ldexp(1.0, std::ilogb(spread) - 2);
      const double off = std::remainder(mean.hi, grid), rest = off + mean.lo;
      shifts.set(j, exact_sum(mean.hi - off, rest - std::remainder(rest, grid)));
    }
  }
  return shifts;
}

// Whether the scaled variables, targets too, have no eigenvalue under `least`.
bool has_digits_to_spare(const Moments& moments, double least, int threads) {
  if (moments.targets > Moments::kMostPaired) return false;
  return Cholesky(moments.cross, unit_scales(moments), least, threads).well_conditioned();
}

}  // namespace

WideArray central_shifts(const Moments& guide) { return round_shifts(guide, 0); }

WideArray careful_shifts(const Moments& guide, int threads) {
  return round_shifts(guide, has_digits_to_spare(guide, 1e-12, threads) ? kFar : kNear);
}

// The limits are looser than those by which the shifts were chosen, which came from a sample.
bool shifts_were_central(const PassSums& sums, int threads) {
  return sums.central(3 * square(kNear)) ||
         (sums.central(10 * square(kFar)) && has_digits_to_spare(sums.moments, 1e-14, threads));
}

}  // namespace gramian
