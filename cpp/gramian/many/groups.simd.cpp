#include "gramian/many/kernels.hpp"
#include "gramian/many/lane_solver.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Scalar` is double or Wide. `Variables` > 0 promises so many.
template <class Scalar, int Variables>
void add_rows(const GroupTable& shared, const ExactRows& source, const std::int32_t* rows,
              const std::int32_t* slots, int count) {
  constexpr int kAhead = 12;
  const GroupTable table = shared;
  const ExactRows from = source;
  const int variables = Variables > 0 ? Variables : table.variables;
  const std::ptrdiff_t sums = sum_count(variables);
  Scalar* const all = reinterpret_cast<Scalar*>(table.sums);
  for (int i = 0; i < count; ++i) {
    if (Variables > 0 && i + kAhead < count) {
      const std::ptrdiff_t next = slots[i + kAhead];
      __builtin_prefetch(table.shifts + next * variables);
      for (int k = 0; k < sums + 7; k += 8)
        __builtin_prefetch(all + next * sums + (k < sums ? k : sums - 1));
    }
    Scalar row[Variables > 0 ? Variables : ManyModel::kMaxLaneVariables];
    const std::ptrdiff_t slot = slots[i];
    for (int j = 0; j < variables; ++j) {
      const std::ptrdiff_t at = j * from.stride + rows[i], shift = slot * variables + j;
      if (from.low || kCareful<Scalar>) {
        row[j] =
            difference<Scalar>(Wide{from.values[at], from.low ? from.low[at] : 0},
                               Wide{table.shifts[shift], from.low ? table.low_shifts[shift] : 0});
      } else {
        row[j] = make<Scalar>(from.values[at] - table.shifts[shift]);
      }
    }
    const double weight = from.weights[rows[i]];
    add_row(all + slot * sums, all + slot * sums, weight, weight > 0 ? 1.0 : 0.0, row, variables);
  }
}

void add_fast(const GroupTable& table, const ExactRows& from, const std::int32_t* rows,
              const std::int32_t* slots, int count) {
  constexpr int kUnrolled = 8;
  if (table.variables > kUnrolled) return add_rows<double, 0>(table, from, rows, slots, count);
  with_constant<kUnrolled>(table.variables, [&](auto variables) {
    add_rows<double, variables>(table, from, rows, slots, count);
  });
}

template <class Scalar>
void merge(double* sums, const double* more, std::size_t doubles) {
  Scalar* const to = reinterpret_cast<Scalar*>(sums);
  const Scalar* const from = reinterpret_cast<const Scalar*>(more);
  for (std::size_t k = 0; k < doubles * sizeof(double) / sizeof(Scalar); ++k) to[k] += from[k];
}

template <class Number>
void solve(const GroupTable& table, const std::int32_t* fits, int count, double chain,
           double* scratch, double* sheet, Results& results) {
  constexpr int kWords = kCareful<Number> ? 2 : 1;
  Arena arena(scratch);
  LaneSolver<Number, 0> solver(results.model, arena);
  const int variables = solver.variables(), words = kWords * sum_count(variables);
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
    for (int k = 0; k < words; ++k) store(sums + k * kLanes, gather(table.sums + k, words));
    for (int j = 0; j < variables; ++j) {
      shifts[j] = {gather(table.shifts + j, variables),
                   table.low_shifts ? gather(table.low_shifts + j, variables) : Batch(0.0)};
    }
    const auto sum = [&](int k) GRAMIAN_LAMBDA_INLINE {
      return make<Number>(load(sums + k * kWords * kLanes),
                          load(sums + ((k + 1) * kWords - 1) * kLanes));
    };
    solver.solve(sum, shifts, chain, sheet, kLanes);
    const int filled = count - first < kLanes ? count - first : kLanes;
    const bool consecutive = fits[first + filled - 1] - fits[first] == filled - 1;
    for (int lane = 0; lane < filled; lane += consecutive ? filled : 1) {
      results.write({sheet + lane, kLanes, 1}, fits[first + lane], consecutive ? filled : 1);
    }
    checkpoint(std::int64_t{8} * words * variables);
  }
}

}  // namespace

const GroupKernels group_kernels{{add_fast, merge<double>, solve<Batch>},
                                 {add_rows<Wide, 0>, merge<Wide>, solve<WideBatch>}};

}  // namespace gramian::GRAMIAN_TARGET
