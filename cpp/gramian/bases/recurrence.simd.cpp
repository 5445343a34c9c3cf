#include "gramian/bases/recurrence.hpp"

#include "gramian/bases/batches.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

struct Recurrence {
  GRAMIAN_INLINE void take(Batch x, const Step& step) {
    const Batch next = (x - step.centre) * latest - earlier * step.ratio;
    earlier = latest;
    latest = next;
  }

  Batch earlier{0.0}, latest{1.0};
};

PolynomialSums sums(const double* x, int rows, double origin, const Step* steps, int degree) {
  const Batch zero(0.0);
  Batch norm = zero, moment = zero;
  for_each_batch(x, rows, [&](Batch values, int, int) GRAMIAN_LAMBDA_INLINE {
    Recurrence p;
    const auto finite = values - values == zero;
    values -= origin;
    for (int k = 0; k < degree; ++k) p.take(values, steps[k]);
    const Batch squared = p.latest * p.latest;
    norm += xsimd::select(finite, squared, zero);
    moment += xsimd::select(finite, squared * values, zero);
  });
  return {xsimd::reduce_add(norm), xsimd::reduce_add(moment)};
}

void basis(const double* x, int rows, const Step* steps, int degree, double* out,
           std::int64_t stride) {
  for_each_batch(x, rows, [&](Batch values, int first, int count) GRAMIAN_LAMBDA_INLINE {
    Recurrence p;
    for (int k = 0; k < degree; ++k) {
      p.take(values, steps[k]);
      store_first(count, out + k * stride + first, p.latest * steps[k].scale);
    }
  });
}

}  // namespace

const RecurrenceKernels recurrence_kernels{sums, basis};

}  // namespace gramian::GRAMIAN_TARGET
