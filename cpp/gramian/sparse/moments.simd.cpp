// Products are listed first and added later, in one long loop: loops as short and uneven as the
// rows are mispredicted, and leave the cache misses to wait for each other.
#include "gramian/sparse/moments.hpp"

#include "gramian/base/batch.hpp"
#include "gramian/base/interrupt.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Added to a whole number, this leaves it in the low bits.
constexpr double kWhole = 0x1p52;

// Two at a time. A row lists three cells or more, so neighbours in the list are never the same.
void flush(PendingProducts& pending) {
  using Two = double __attribute__((vector_size(16)));
  constexpr int kAhead = 32;
  const int count = pending.count;
  Wide* const triangle = pending.triangle;
  const auto cell = [&](int k) GRAMIAN_LAMBDA_INLINE {
    return triangle +
           static_cast<std::uint32_t>(__builtin_bit_cast(std::uint64_t, pending.cells[k]));
  };
  int k = 0;
  for (; k + 1 < count; k += 2) {
    if (k + kAhead + 1 < count) {
      __builtin_prefetch(cell(k + kAhead));
      __builtin_prefetch(cell(k + kAhead + 1));
    }
    Wide &a = *cell(k), &b = *cell(k + 1);
    const Pair<Two> terms{{pending.hi[k], pending.hi[k + 1]}, {pending.lo[k], pending.lo[k + 1]}};
    const Pair<Two> sums = Pair<Two>{{a.hi, b.hi}, {a.lo, b.lo}} + terms;
    a = {sums.hi[0], sums.lo[0]};
    b = {sums.hi[1], sums.lo[1]};
  }
  if (k < count) *cell(k) += Wide{pending.hi[k], pending.lo[k]};
  pending.count = 0;
  checkpoint(16 * count);
}

void add_row(const double* places, WideOut values, int count, int unweighted, Wide root,
             PendingProducts& pending) {
  for (int i = 0; i < unweighted; ++i) values.set(i, values[i] * root);
  int listed = pending.count;
  for (int first = 0; first < count; first += kLanes) {
    const Batch others = load(places + first);
    const WideBatch partners = load(values + first);
    for (int i = first; i < count; ++i) {
      const Batch row = xsimd::max(others, Batch(places[i]));
      const Batch column = xsimd::min(others, Batch(places[i]));
      store(pending.cells + listed,
            xsimd::fma(row, xsimd::fma(row, Batch(0.5), Batch(0.5)), column + kWhole));
      store(WideOut{pending.hi, pending.lo} + listed,
            loose_product(broadcast(values[i]), partners));
      listed += i - first < kLanes ? i - first + 1 : kLanes;
      if (listed < PendingProducts::kFull) continue;
      pending.count = listed;
      flush(pending);
      listed = 0;
    }
  }
  pending.count = listed;
}

}  // namespace

const SparseKernels sparse_kernels{add_row, flush};

}  // namespace gramian::GRAMIAN_TARGET
