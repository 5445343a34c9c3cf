#include "gramian/formula/recurrence.hpp"

#include "gramian/formula/blocks.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/numeric/wide.hpp"

namespace gramian {
namespace {

struct WideSums {
  Wide norm, moment;
};

}  // namespace

PolynomialSums recurrence_sums(std::span<const double> x, std::span<const Step> steps,
                               int threads) {
  const int degree = static_cast<int>(steps.size());
  const Chunks chunks(std::ssize(x), 0.15 + 0.05 * degree);
  WideSums total;
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        WideSums sums;
        for_each_block(chunks.begin(chunk), chunks.end(chunk), degree, [&](auto first, int rows) {
          const auto block = recurrence_kernels().sums(&x[first], rows, steps.data(), degree);
          sums = {sums.norm + Wide{block.norm}, sums.moment + Wide{block.moment}};
        });
        return sums;
      },
      [&](const WideSums& sums) { total = {total.norm + sums.norm, total.moment + sums.moment}; });
  return {total.norm.hi, total.moment.hi};
}

void recurrence_basis(std::span<const double> x, std::span<const Step> steps, double* out) {
  const int degree = static_cast<int>(steps.size());
  for_each_block(0, std::ssize(x), degree, [&](auto first, int rows) {
    recurrence_kernels().basis(&x[first], rows, steps.data(), degree, out + first, std::ssize(x));
  });
}

}  // namespace gramian
