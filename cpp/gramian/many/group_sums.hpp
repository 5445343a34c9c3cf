// Adds rows to their groups' sums. Only *.simd.cpp files include this.
//
// A group's record is an array of Numbers, which are batches or double-double batches. A narrow
// record holds the sums in the order of model.hpp. In a wide one the triangle is cut into strips of
// kStripRows rows; a strip holds a Number for each of its rows in the first kLanes columns, then in
// the next, up to the diagonal. The count of rows has a Number of its own, the last.
#pragma once

#include "gramian/base/interrupt.hpp"
#include "gramian/many/kernels.hpp"
#include "gramian/many/lanes.hpp"

namespace gramian::GRAMIAN_TARGET {

constexpr int kNarrow = kLanes - 2;  // Variables.
constexpr int kStripRows = 8;

template <class Number>
constexpr int kDoubles = sizeof(Number) / sizeof(double);

GRAMIAN_INLINE constexpr int batches_for(int count) { return (count + kLanes - 1) / kLanes; }

// The Numbers in a record.
GRAMIAN_INLINE constexpr int record_length(int variables) {
  if (variables <= kNarrow) return batches_for(sum_count(variables));
  const int entries = variables + 1;
  return triangle(entries / kStripRows) * kStripRows * batches_for(kStripRows) +
         entries % kStripRows * batches_for(entries) + 1;
}

template <class Number>
int record_size(int variables) {
  return record_length(variables) * kDoubles<Number>;
}

GRAMIAN_INLINE constexpr int place_of_count(int variables) {
  return variables <= kNarrow ? sum_count(variables) - 1 : (record_length(variables) - 1) * kLanes;
}

// Calls visit(k, place) for each sum k, which is in lane place % kLanes of Number place / kLanes.
template <class Visit>
GRAMIAN_INLINE void for_each_sum(int variables, Visit visit) {
  if (variables <= kNarrow) {
    for (int k = 0; k < sum_count(variables); ++k) visit(k, k);
    return;
  }
  int before = 0;
  for (int top = 0; top <= variables; top += kStripRows) {
    const int height = variables + 1 - top < kStripRows ? variables + 1 - top : kStripRows;
    for (int r = 0; r < height; ++r) {
      for (int j = 0; j <= top + r; ++j) {
        visit(triangle(top + r) + j, (before + j / kLanes * height + r) * kLanes + j % kLanes);
      }
    }
    before += height * batches_for(top + height);
  }
  visit(sum_count(variables) - 1, place_of_count(variables));
}

// With a row in one register as z = (variables, 1, ...), sum k is (w z)[left] z[right]. These give
// the two lanes for each sum in register `Part` of a record. The last lane of w z counts the row.
template <int Variables, int Part, bool Left>
struct FactorLanes {
  static constexpr std::uint64_t get(std::size_t lane, std::size_t) {
    const int k = Part * kLanes + static_cast<int>(lane);
    if (k >= sum_count(Variables) - 1) return kLanes - 1;
    int i = 0;
    while (triangle(i + 1) <= k) ++i;
    const int entry = Left ? i : k - triangle(i);
    return entry == 0 ? Variables : entry - 1;
  }
};

template <class Lanes, class Number>
GRAMIAN_INLINE Number permute(Number value) {
  if constexpr (kCareful<Number>) {
    return {permute<Lanes>(value.hi), permute<Lanes>(value.lo)};
  } else {
    return xsimd::swizzle(value, xsimd::make_batch_constant<std::uint64_t, Lanes>());
  }
}

template <int Begin, int End>
struct Between {
  static constexpr bool get(int lane, int) { return lane >= Begin && lane < End; }
};

// `inside` in lanes [Begin, End), and `outside` in the others.
template <int Begin, int End, class Number>
GRAMIAN_INLINE Number blend(Number inside, Batch outside) {
  if constexpr (kCareful<Number>) {
    return {blend<Begin, End>(inside.hi, outside), blend<Begin, End>(inside.lo, Batch(0.0))};
  } else {
    return select(xsimd::make_batch_bool_constant<double, Between<Begin, End>>(), inside, outside);
  }
}

template <int Variables>
GRAMIAN_INLINE Batch load_row(const double* first, std::ptrdiff_t stride) {
  Batch row(*first);
  unrolled<Variables - 1>([&](auto j) GRAMIAN_LAMBDA_INLINE {
    row = blend<j + 1, j + 2>(Batch(first[(j + 1) * stride]), row);
  });
  return row;
}

// `Plain` rows have no low words, and weights of 1.
template <class Number, int Variables, bool Plain = false>
GRAMIAN_INLINE Number shifted_row(const ExactRows& from, std::ptrdiff_t at, Batch shift) {
  const Batch values = load_row<Variables>(from.values + at, from.stride);
  Number z;
  if constexpr (kCareful<Number>) {
    z = exact_sum(values, -shift);
  } else {
    z = values - shift;
  }
  if (!Plain && from.low) z += make<Number>(load_row<Variables>(from.low + at, from.stride));
  return z;
}

template <class Number, int Variables, bool Runs, bool Plain>
void add_narrow_rows(const GroupTable& shared, const ExactRows& source, const std::int32_t* rows,
                     const std::int32_t* slots, int count) {
  constexpr std::ptrdiff_t kParts = record_length(Variables), kAhead = 32;
  const GroupTable table = shared;
  const ExactRows from = source;
  Number* const records = reinterpret_cast<Number*>(table.sums);
  const auto ask_for = [&](std::ptrdiff_t slot) GRAMIAN_LAMBDA_INLINE {
    __builtin_prefetch(table.shifts + slot * Variables);
    constexpr int kSize = kParts * kDoubles<Number>;
    for (int k = 0; k < kSize; k += 8) __builtin_prefetch(table.sums + slot * kSize + k);
  };
  for (int i = 0; !Runs && i < kAhead && i < count; ++i) ask_for(slots[i]);
  for (int i = 0; i < count;) {
    if (!Runs && i + kAhead < count) ask_for(slots[i + kAhead]);
    const std::ptrdiff_t slot = slots[i];
    Number sums[kParts];
    unrolled<kParts>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = records[slot * kParts + k]; });
    // A whole register would reach into another cache line.
    const double* const shifts = table.shifts + slot * Variables;
    const Batch shift = Variables <= 3 ? load_row<Variables>(shifts, 1) : load(shifts);
    do {
      const Number z = blend<0, Variables>(
          shifted_row<Number, Variables, Plain>(from, rows[i], shift), Batch(1.0));
      Number weighted = z;
      if constexpr (!Plain) {
        const Batch w(from.weights[rows[i]]);
        weighted = blend<0, kLanes - 1>(make<Number>(w) * z, presence(w));
      }
      unrolled<kParts>([&](auto k) GRAMIAN_LAMBDA_INLINE {
        sums[k] = plus_product(sums[k], permute<FactorLanes<Variables, k, true>>(weighted),
                               permute<FactorLanes<Variables, k, false>>(z));
      });
    } while (++i < count && Runs && slots[i] == slot);
    unrolled<kParts>([&](int k) GRAMIAN_LAMBDA_INLINE { records[slot * kParts + k] = sums[k]; });
  }
}

// Adds `count` rows of one group to a wide record, a strip and a register of columns at a time.
template <class Number, class Count>
void add_wide_rows(Number* record, int variables, const double* const* rows, const double* weights,
                   Count count) {
  const int low = kCareful<Number> ? Backlog::width(variables) : 0;
  for (int top = 0; top <= variables; top += kStripRows) {
    const int rest = variables + 1 - top;
    const auto add_strip = [&](auto height) GRAMIAN_LAMBDA_INLINE {
      for (int j = 0; j < top + height; j += kLanes, record += height) {
        Number sums[height];
        unrolled<height>([&](int r) GRAMIAN_LAMBDA_INLINE { sums[r] = record[r]; });
        for (int k = 0; k < count; ++k) {
          const double *const z = rows[k], *const left = z + top;
          const Number weighted =
              make<Number>(Batch(weights[k])) * make<Number>(load(z + j), load(z + low + j));
          unrolled<height>([&](int r) GRAMIAN_LAMBDA_INLINE {
            sums[r] =
                plus_product(sums[r], weighted, make<Number>(Batch(left[r]), Batch(left[low + r])));
          });
        }
        unrolled<height>([&](int r) GRAMIAN_LAMBDA_INLINE { record[r] = sums[r]; });
      }
    };
    with_constant<kStripRows>(rest < kStripRows ? rest : kStripRows, add_strip);
  }
  *record += make<Number>(Batch(static_cast<double>(count)));
}

// Whether the visits that a full backlog saves outweigh the branches that each mispredicts.
GRAMIAN_INLINE bool worth_gathering(const GroupTable& table) {
  return table.sorted || table.size < Backlog::kRows / 64 * record_length(table.variables);
}

template <class Number>
void settle(const GroupTable& table, Backlog& backlog) {
  constexpr int kAtOnce = 32;  // Rows that stay in the first-level cache.
  const std::ptrdiff_t length = record_length(table.variables);
  const std::ptrdiff_t stride = Backlog::width(table.variables) * kDoubles<Number> / kLanes;
  Number* const records = reinterpret_cast<Number*>(table.sums);
  const int waiting = backlog.count;
  backlog.count = 0;
  checkpoint(waiting * length);
  if (!worth_gathering(table)) {
    for (int i = 0; i < waiting; ++i) {
      const double* const row = backlog.rows + i * stride;
      add_wide_rows(records + backlog.slots[i] * length, table.variables, &row, backlog.weights + i,
                    std::integral_constant<int, 1>{});
    }
    return;
  }
  std::int32_t next[Backlog::kRows];  // The same group's next row.
  for (int i = waiting - 1; i >= 0; --i) {
    std::int32_t& first = backlog.first[backlog.slots[i]];
    next[i] = first;
    first = i;
  }
  for (int i = 0; i < waiting; ++i) {
    const std::int32_t slot = backlog.slots[i];
    for (std::int32_t& row = backlog.first[slot]; row >= 0;) {
      const double* rows[kAtOnce];
      double weights[kAtOnce];
      int count = 0;
      for (; count < kAtOnce && row >= 0; ++count, row = next[row]) {
        rows[count] = backlog.rows + row * stride;
        weights[count] = backlog.weights[row];
      }
      add_wide_rows(records + slot * length, table.variables, rows, weights, count);
    }
  }
}

template <class Number>
void put_in_backlog(const GroupTable& table, const ExactRows& source, const std::int32_t* rows,
                    const std::int32_t* slots, int count, Backlog& backlog) {
  if (backlog.count + count > Backlog::kRows) settle<Number>(table, backlog);
  const ExactRows from = source;
  const std::ptrdiff_t variables = table.variables, width = Backlog::width(table.variables);
  const std::ptrdiff_t stride = width * kDoubles<Number> / kLanes;
  const int before = backlog.count;
  for (int j = 0; j < variables; j += kLanes) {
    with_constant<kLanes>(
        variables - j < kLanes ? variables - j : kLanes, [&](auto size) GRAMIAN_LAMBDA_INLINE {
          const double* const shifts = table.shifts + j;
          double* z = backlog.rows + before * stride + 1 + j;
          for (int i = 0; i < count; ++i) {
            const Number part =
                blend<0, size>(shifted_row<Number, size>(from, j * from.stride + rows[i],
                                                         load(shifts + slots[i] * variables)),
                               Batch(0.0));
            store(z, high(part));
            if constexpr (kCareful<Number>) store(z + width, part.lo);
            z += from.weights[rows[i]] > 0 ? stride : 0;
          }
        });
  }
  // Only now, as the last register of a row may reach the start of the next.
  int place = before;
  for (int i = 0; i < count; ++i) {
    const double weight = from.weights[rows[i]];
    backlog.rows[place * stride] = 1;
    backlog.slots[place] = slots[i];
    backlog.weights[place] = weight;
    place += weight > 0;
  }
  backlog.count = place;
  if (!worth_gathering(table)) settle<Number>(table, backlog);
}

template <class Number, int Narrow = kNarrow>
void add_rows(const GroupTable& table, const ExactRows& from, const std::int32_t* rows,
              const std::int32_t* slots, int count, Backlog& backlog) {
  if (table.variables > Narrow) {
    put_in_backlog<Number>(table, from, rows, slots, count, backlog);
  } else if constexpr (Narrow > 0) {
    constexpr bool kFast = !kCareful<Number>;  // Else runs make no difference to the time.
    int changes = 0;  // In a run of one group's rows, its sums stay in registers.
    for (int i = 1; i < count; ++i) changes += slots[i] != slots[i - 1];
    with_constant<Narrow>(table.variables, [&](auto v) {
      const bool plain = from.unweighted && !from.low;
      const auto add = 8 * changes < count ? plain ? add_narrow_rows<Number, v, kFast, true>
                                                   : add_narrow_rows<Number, v, kFast, false>
                       : plain             ? add_narrow_rows<Number, v, false, true>
                                           : add_narrow_rows<Number, v, false, false>;
      add(table, from, rows, slots, count);
    });
  }
}

}  // namespace gramian::GRAMIAN_TARGET
