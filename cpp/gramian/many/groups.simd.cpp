#include "gramian/many/kernels.hpp"
#include "gramian/many/lane_solver.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Scalar` is double or Wide.
template <class Scalar>
void add_rows(const GroupTable& table, const ExactRows& from, const std::int32_t* rows,
              const std::int32_t* slots, int count) {
  const int variables = table.variables;
  for (int i = 0; i < count; ++i) {
    Scalar row[ManyModel::kMaxLaneVariables];
    const std::ptrdiff_t slot = slots[i];
    for (int j = 0; j < variables; ++j) {
      const std::ptrdiff_t at = j * from.stride + rows[i], shift = slot * variables + j;
      row[j] = difference<Scalar>(Wide{from.values[at], from.low ? from.low[at] : 0},
                                  Wide{table.shifts[shift]});
    }
    const double weight = from.weights[rows[i]];
    const auto sums =
        reinterpret_cast<Scalar*>(table.sums + slot * record_size(variables, kCareful<Scalar>));
    add_row(sums, weight, weight > 0 ? 1.0 : 0.0, row, variables);
  }
}

// With a row in one register as z = (variables, 1, ...), sum k is (w z)[left] z[right]. These give
// the two lanes for each sum in register `Part` of a record. The last lane of w z counts the row.
template <int Variables, int Part, bool Left>
struct Factor {
  static constexpr std::uint64_t get(std::size_t lane, std::size_t) {
    const int k = Part * kLanes + static_cast<int>(lane);
    if (k >= sum_count(Variables) - 1) return kLanes - 1;
    int i = 0;
    while (triangle(i + 1) <= k) ++i;
    const int entry = Left ? i : k - triangle(i);
    return entry == 0 ? Variables : entry - 1;
  }
};

template <int Begin, int End>
struct Between {
  static constexpr bool get(int lane, int) { return lane >= Begin && lane < End; }
};

// `inside` in lanes [Begin, End), and `outside` in the others.
template <int Begin, int End>
GRAMIAN_INLINE Batch blend(Batch inside, Batch outside) {
  return select(xsimd::make_batch_bool_constant<double, Between<Begin, End>>(), inside, outside);
}

template <int Variables>
GRAMIAN_INLINE Batch load_row(const double* first, std::ptrdiff_t stride) {
  Batch row(*first);
  unrolled<Variables - 1>([&](auto j) GRAMIAN_LAMBDA_INLINE {
    row = blend<j + 1, j + 2>(Batch(first[(j + 1) * stride]), row);
  });
  return row;
}

template <int Variables, bool Sorted>
void add_narrow_rows(const GroupTable& shared, const ExactRows& source, const std::int32_t* rows,
                     const std::int32_t* slots, int count) {
  constexpr int kParts = (sum_count(Variables) + kLanes - 1) / kLanes, kAhead = 32;
  constexpr std::ptrdiff_t kRecord = record_size(Variables, false);
  const GroupTable table = shared;
  const ExactRows from = source;
  const auto ask_for = [&](std::ptrdiff_t slot) GRAMIAN_LAMBDA_INLINE {
    __builtin_prefetch(table.shifts + slot * Variables);
    for (int k = 0; k < kRecord; k += 8) __builtin_prefetch(table.sums + slot * kRecord + k);
  };
  for (int i = 0; !Sorted && i < kAhead && i < count; ++i) ask_for(slots[i]);
  for (int i = 0; i < count;) {
    if (!Sorted && i + kAhead < count) ask_for(slots[i + kAhead]);
    const std::ptrdiff_t slot = slots[i];
    double* const record = table.sums + slot * kRecord;
    Batch sums[kParts];
    unrolled<kParts>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = load(record + k * kLanes); });
    do {
      Batch z = load_row<Variables>(from.values + rows[i], from.stride) -
                load(table.shifts + slot * Variables);
      if (from.low) z += load_row<Variables>(from.low + rows[i], from.stride);
      z = blend<0, Variables>(z, Batch(1.0));
      const Batch w(from.weights[rows[i]]);
      const Batch weighted = blend<0, kLanes - 1>(w * z, presence(w));
      unrolled<kParts>([&](auto k) GRAMIAN_LAMBDA_INLINE {
        constexpr auto left =
            xsimd::make_batch_constant<std::uint64_t, Factor<Variables, k, true>>();
        constexpr auto right =
            xsimd::make_batch_constant<std::uint64_t, Factor<Variables, k, false>>();
        sums[k] = plus_product(sums[k], xsimd::swizzle(weighted, left), xsimd::swizzle(z, right));
      });
    } while (++i < count && Sorted && slots[i] == slot);
    unrolled<kParts>([&](int k) GRAMIAN_LAMBDA_INLINE { store(record + k * kLanes, sums[k]); });
  }
}

template <int Narrow = kLanes - 2>
void add_fast(const GroupTable& table, const ExactRows& from, const std::int32_t* rows,
              const std::int32_t* slots, int count) {
  auto add = add_rows<double>;
  if constexpr (Narrow > 0) {
    with_constant<Narrow>(table.variables, [&](auto variables) {
      add = table.sorted ? add_narrow_rows<variables, true> : add_narrow_rows<variables, false>;
    });
  }
  add(table, from, rows, slots, count);
}

template <class Scalar>
void merge(double* sums, const double* more, std::size_t doubles) {
  Scalar* const to = reinterpret_cast<Scalar*>(sums);
  const Scalar* const from = reinterpret_cast<const Scalar*>(more);
  for (std::size_t k = 0; k < doubles * sizeof(double) / sizeof(Scalar); ++k) to[k] += from[k];
}

template <class Number, bool Line>
void solve(const GroupTable& table, const std::int32_t* fits, int count, double chain,
           double* scratch, double* sheet, Results& results) {
  constexpr int kWords = kCareful<Number> ? 2 : 1;
  Arena arena(scratch);
  LaneSolver<Number, Line> solver(results.model, arena);
  const int variables = solver.variables(), words = kWords * sum_count(variables);
  const int record = record_size(variables, kCareful<Number>);
  WideBatch* const shifts = arena.take<WideBatch>(variables);
  double* const sums = arena.take<double>(words * kLanes);
  for (int first = 0; first < count; first += kLanes) {
    // Spare lanes repeat the last group.
    const auto gather = [&](const double* from, std::ptrdiff_t stride) GRAMIAN_LAMBDA_INLINE {
      double lanes[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        lanes[lane] = from[(first + lane < count ? first + lane : count - 1) * stride];
      }
      return load(lanes);
    };
    for (int k = 0; k < words; ++k) store(sums + k * kLanes, gather(table.sums + k, record));
    for (int j = 0; j < variables; ++j) {
      shifts[j] = {gather(table.shifts + j, variables), Batch(0.0)};
    }
    const auto sum = [&](int k) GRAMIAN_LAMBDA_INLINE {
      return make<Number>(load(sums + k * kWords * kLanes),
                          load(sums + ((k + 1) * kWords - 1) * kLanes));
    };
    solver.solve(sum, shifts, chain, sheet, kLanes);
    const int filled = count - first < kLanes ? count - first : kLanes;
    const bool consecutive = fits[first + filled - 1] - fits[first] == filled - 1;
    for (int lane = 0; lane < filled; lane += consecutive ? filled : 1) {
      results.write(sheet + lane, kLanes, 1, fits[first + lane], consecutive ? filled : 1);
    }
    checkpoint(std::int64_t{8} * words * variables);
  }
}

void solve_fast(const GroupTable& table, const std::int32_t* fits, int count, double chain,
                double* scratch, double* sheet, Results& results) {
  const auto chosen = is_line(results.model) ? solve<Batch, true> : solve<Batch, false>;
  chosen(table, fits, count, chain, scratch, sheet, results);
}

int pick(const std::int32_t* __restrict codes, int count, std::int32_t least, std::int32_t size,
         std::int32_t* __restrict rows, std::int32_t* __restrict slots) {
  const auto inside = [&](std::size_t i) GRAMIAN_LAMBDA_INLINE {
    return static_cast<std::uint32_t>(codes[i] - least) < static_cast<std::uint32_t>(size);
  };
  int picked = 0;
  for (int i = 0; i < count; ++i) {
    rows[i] = i;
    slots[i] = codes[i] - least;
    picked += inside(i);
  }
  if (picked == count) return count;
  picked = 0;
  for (int first = 0; first < count; first += 64) {
    const std::uint64_t length = count - first < 64 ? count - first : 64;
    std::uint64_t bits = 0;
    for (std::uint64_t k = 0; k < length; ++k) bits |= std::uint64_t{inside(first + k)} << k;
    for (; bits != 0; bits &= bits - 1, ++picked) {
      const int i = rows[picked] = first + __builtin_ctzll(bits);
      slots[picked] = codes[i] - least;
    }
  }
  return picked;
}

}  // namespace

const GroupKernels group_kernels{{add_fast<>, merge<double>, solve_fast},
                                 {add_rows<Wide>, merge<Wide>, solve<WideBatch, false>},
                                 pick};

}  // namespace gramian::GRAMIAN_TARGET
