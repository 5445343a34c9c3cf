#include "gramian/formula/recurrence.hpp"

#include "gramian/simd/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Calls visit(values, first, count) for each batch of x. The last is padded with NaN.
template <class Visit>
GRAMIAN_INLINE void for_each_batch(const double* x, int rows, Visit visit) {
  int first = 0;
  for (; first + kLanes <= rows; first += kLanes) visit(load(x + first), first, kLanes);
  if (first == rows) return;
  double last[kLanes];
  for (int i = 0; i < kLanes; ++i) last[i] = first + i < rows ? x[first + i] : __builtin_nan("");
  visit(load(last), first, rows - first);
}

struct Recurrence {
  GRAMIAN_INLINE void take(Batch x, const Step& step) {
    const Batch next = (x - step.centre) * latest - earlier * step.ratio;
    earlier = latest;
    latest = next;
  }

  Batch earlier{0.0}, latest{1.0};
};

PolynomialSums sums(const double* x, int rows, const Step* steps, int degree) {
  const Batch zero(0.0);
  Batch norm = zero, moment = zero;
  for_each_batch(x, rows, [&](Batch values, int, int) GRAMIAN_LAMBDA_INLINE {
    Recurrence p;
    for (int k = 0; k < degree; ++k) p.take(values, steps[k]);
    const auto finite = values - values == zero;
    const Batch squared = p.latest * p.latest;
    norm += xsimd::select(finite, squared, zero);
    moment += xsimd::select(finite, squared * (values - steps[0].centre), zero);
  });
  return {xsimd::reduce_add(norm), xsimd::reduce_add(moment)};
}

void basis(const double* x, int rows, const Step* steps, int degree, double* out,
           std::int64_t stride) {
  for_each_batch(x, rows, [&](Batch values, int first, int count) GRAMIAN_LAMBDA_INLINE {
    Recurrence p;
    for (int k = 0; k < degree; ++k) {
      p.take(values, steps[k]);
      double last[kLanes], *const to = out + k * stride + first;
      store(count == kLanes ? to : last, p.latest * steps[k].scale);
      for (int i = 0; count < kLanes && i < count; ++i) to[i] = last[i];
    }
  });
}

}  // namespace

const RecurrenceKernels recurrence_kernels{sums, basis};

}  // namespace gramian::GRAMIAN_TARGET
