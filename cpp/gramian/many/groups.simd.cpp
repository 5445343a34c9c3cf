#include "gramian/base/interrupt.hpp"
#include "gramian/many/group_sums.hpp"
#include "gramian/many/lane_solver.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

template <class Number>
void merge(double* sums, const double* more, std::size_t doubles) {
  Number* const to = reinterpret_cast<Number*>(sums);
  const Number* const from = reinterpret_cast<const Number*>(more);
  for (std::size_t k = 0; k < doubles * sizeof(double) / sizeof(Number); ++k) to[k] += from[k];
}

// Where the high word of a sum is in a record, from its place as for_each_sum gives it.
template <class Number>
int offset_of(int place) {
  return place / kLanes * kDoubles<Number> + place % kLanes;
}

template <class Number>
double most_rows(const GroupTable& table) {
  const std::ptrdiff_t record = record_size<Number>(table.variables);
  const double* const counts = table.sums + offset_of<Number>(place_of_count(table.variables));
  double most = 0;
  for (int slot = 0; slot < table.size; ++slot) {
    if (counts[slot * record] > most) most = counts[slot * record];
  }
  return most;
}

template <class Number>
void read(const GroupTable& table, int slot, Wide* sums) {
  const double* const record =
      table.sums + std::ptrdiff_t{slot} * record_size<Number>(table.variables);
  for_each_sum(table.variables, [&](int k, int place) GRAMIAN_LAMBDA_INLINE {
    const double* const from = record + offset_of<Number>(place);
    sums[k] = {from[0], kCareful<Number> ? from[kLanes] : 0};
  });
}

template <class Number>
void solve(const GroupTable& table, const std::int32_t* fits, int count, double chain,
           double* scratch, double* sheet, ManyResults& results) {
  Arena arena(scratch);
  LaneSolver<Number, false> solver(results.model, arena);
  const int variables = solver.variables(), record = record_size<Number>(variables);
  WideBatch* const shifts = arena.take<WideBatch>(variables);
  Number* const sums = arena.take<Number>(sum_count(variables));
  for (int first = 0; first < count; first += kLanes) {
    // Spare lanes repeat the last group.
    const auto gather = [&](const double* from, std::ptrdiff_t stride) GRAMIAN_LAMBDA_INLINE {
      double lanes[kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        lanes[lane] = from[(first + lane < count ? first + lane : count - 1) * stride];
      }
      return load(lanes);
    };
    for_each_sum(variables, [&](int k, int place) GRAMIAN_LAMBDA_INLINE {
      const double* const from = table.sums + offset_of<Number>(place);
      sums[k] =
          make<Number>(gather(from, record), gather(from + kDoubles<Number> - kLanes, record));
    });
    for (int j = 0; j < variables; ++j) {
      shifts[j] = {gather(table.shifts + j, variables), Batch(0.0)};
    }
    solver.solve([&](int k) GRAMIAN_LAMBDA_INLINE { return sums[k]; }, shifts, chain, sheet,
                 kLanes);
    const int filled = count - first < kLanes ? count - first : kLanes;
    results.write(sheet, kLanes, fits + first, filled);
    checkpoint(std::int64_t{8} * record * variables);
  }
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

const GroupKernels group_kernels{
    {record_size<Batch>, add_rows<Batch>, settle<Batch>, merge<Batch>, most_rows<Batch>,
     read<Batch>, solve<Batch>},
    {record_size<WideBatch>, add_rows<WideBatch>, settle<WideBatch>, merge<WideBatch>,
     most_rows<WideBatch>, read<WideBatch>, solve<WideBatch>},
    kNarrow,
    pick};

}  // namespace gramian::GRAMIAN_TARGET
