#include "gramian/linalg/root_kernels.hpp"

#include "gramian/base/batch.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

template <int First>
struct EveryOther {
  static constexpr std::uint64_t get(std::size_t lane, std::size_t) { return First + 2 * lane; }
};

// The sums of neighbouring lanes: those of a, and then those of b.
GRAMIAN_INLINE WideBatch fold(WideBatch a, WideBatch b) {
  const auto take = [&]<class Which>(Which) GRAMIAN_LAMBDA_INLINE {
    const auto lanes = xsimd::make_batch_constant<std::uint64_t, Which, Batch::arch_type>();
    return WideBatch{xsimd::shuffle(a.hi, b.hi, lanes), xsimd::shuffle(a.lo, b.lo, lanes)};
  };
  return loose_sum(take(EveryOther<0>{}), take(EveryOther<1>{}));
}

// Lane k is the sum over a column of term(k, row), for k < count.
template <class Term>
GRAMIAN_INLINE WideBatch column_sums(int count, int length, Term term) {
  WideBatch sums[2 * kLanes - 1];  // The columns' sums, and then a tree of their folds.
  unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE {
    WideBatch sum = k < count ? term(k, 0) : broadcast({});
    for (int i = kLanes; k < count && i < length; i += kLanes) sum = loose_sum(sum, term(k, i));
    sums[k] = sum;
  });
  unrolled<kLanes - 1>(
      [&](int k) GRAMIAN_LAMBDA_INLINE { sums[kLanes + k] = fold(sums[2 * k], sums[2 * k + 1]); });
  return exact_sum(sums[2 * kLanes - 2].hi, sums[2 * kLanes - 2].lo);
}

// A batch, to be read lane by lane.
struct Lanes {
  double hi[kLanes], lo[kLanes];

  GRAMIAN_INLINE explicit Lanes(WideBatch batch) { store(WideOut{hi, lo}, batch); }
  GRAMIAN_INLINE Wide operator[](int k) const { return {hi[k], lo[k]}; }
};

GRAMIAN_INLINE void store_first(int count, WideOut to, WideBatch batch) {
  if (count >= kLanes) return store(to, batch);
  const Lanes lanes(batch);
  for (int k = 0; k < count; ++k) to.set(k, lanes[k]);
}

void dots(WideIn columns, int count, int length, WideIn v, WideOut out) {
  for (int j = 0; j < count; j += kLanes, columns = columns + kLanes * length) {
    const auto product = [&](int k, int i) GRAMIAN_LAMBDA_INLINE {
      return loose_product(load(columns + k * length + i), load(v + i));
    };
    store_first(count - j, out + j, column_sums(count - j, length, product));
  }
}

void combine(WideIn columns, int count, int length, WideIn factors, WideOut sum) {
  constexpr int kGroup = 8;  // Columns that share a load and a store of the sum.
  for (int first = 0; first < count; first += kGroup) {
    const int end = count - first < kGroup ? count : first + kGroup;
    for (int i = 0; i < length; i += kLanes) {
      const auto term = [&](std::ptrdiff_t j) GRAMIAN_LAMBDA_INLINE {
        return loose_product(broadcast(factors[j]), load(columns + j * length + i));
      };
      WideBatch part = term(first);
      for (int j = first + 1; j < end; ++j) part = loose_sum(part, term(j));
      store(sum + i, load(sum + i) + part);
    }
  }
}

void centre(WideOut columns, int count, int length, WideIn roots, bool weighted, Wide weight,
            int heaviest, WideOut means, WideOut squares) {
  const Batch zero(0.0);
  const auto weigh = [&](WideBatch value, int i) GRAMIAN_LAMBDA_INLINE {
    return weighted ? loose_product(value, load(roots + i)) : value;
  };
  // An absent row may hold anything finite.
  const auto weigh_present = [&](WideBatch value, int i) GRAMIAN_LAMBDA_INLINE {
    const auto present = load(roots.hi + i) != zero;
    return weigh({xsimd::select(present, value.hi, zero), xsimd::select(present, value.lo, zero)},
                 i);
  };
  for (int j = 0; j < count; j += kLanes, columns = columns + kLanes * length) {
    Lanes shifts(broadcast({}));
    for (int k = 0; k < kLanes && j + k < count; ++k) {
      WideOut{shifts.hi, shifts.lo}.set(k, columns[k * length + heaviest]);
    }
    const auto shift = [&](int k, int i) GRAMIAN_LAMBDA_INLINE {
      const WideOut at = columns + k * length + i;
      const WideBatch value = weigh_present(load(at) - broadcast(shifts[k]), i);
      store(at, value);
      return weigh(value, i);
    };
    const WideBatch offset = column_sums(count - j, length, shift) / broadcast(weight);
    const Lanes offsets(-offset);
    const auto finish = [&](int k, int i) GRAMIAN_LAMBDA_INLINE {
      const WideOut at = columns + k * length + i;
      const WideBatch value = load(at) + weigh_present(broadcast(offsets[k]), i);
      store(at, value);
      return loose_product(value, value);
    };
    store_first(count - j, squares + j, column_sums(count - j, length, finish));
    store_first(count - j, means + j, load(WideIn{shifts.hi, shifts.lo}) + offset);
  }
}

}  // namespace

const RootKernels root_kernels{dots, combine, centre};

}  // namespace gramian::GRAMIAN_TARGET
