#include "gramian/base/interrupt.hpp"
#include "gramian/many/kernels.hpp"
#include "gramian/many/lane_solver.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

constexpr int kStrip = Sweep::kStrip;

void interleave(const double* __restrict from, std::ptrdiff_t stride, int count,
                double* __restrict to) {
  for (std::ptrdiff_t i = 0; i < count; ++i) {
    unrolled<kLanes>(
        [&](int lane) GRAMIAN_LAMBDA_INLINE { to[i * kLanes + lane] = from[lane * stride + i]; });
  }
}

// A window's sums are a suffix of the tail plus the middle plus a prefix of the block, so nothing
// is ever subtracted. Suffixes are kept for one strip of rows at a time, which bounds both the
// memory and the number of times that a sum is rounded.
template <class Number, bool Line>
class Sweeper {
 public:
  GRAMIAN_INLINE Sweeper(const Sweep& sweep, ManyResults& results, Arena& arena)
      : sweep_(sweep),
        results_(results),
        solver_(results.model, arena),
        shifts_(arena, solver_.variables()),
        row_(arena, solver_.variables()),
        running_(arena, sums()),
        earlier_(arena.take<Number>(sums())),
        later_(arena.take<Number>(sums() * sweep.strips())),
        suffixes_(arena.take<Number>(sums() * (kStrip + 1))) {}

  GRAMIAN_INLINE void run() {
    for (int start = 0; start < sweep_.blocks * sweep_.block; start += sweep_.block) {
      choose_shifts(start);
      sum_tail(start);
      for (int k = 0; k < sums(); ++k) earlier_[k] = zero();
      for (int strip = 0; strip * kStrip < sweep_.block; ++strip) solve_strip(start, strip);
    }
    flush();
  }

 private:
  static constexpr int kVariables = LaneSolver<Number, Line>::kVariables;

  GRAMIAN_INLINE static Number zero() { return make<Number>(Batch(0.0)); }
  GRAMIAN_INLINE int sums() const { return sum_count(solver_.variables()); }
  GRAMIAN_INLINE static int within_strip(int count) {
    return count < 0 ? 0 : count < kStrip ? count : kStrip;
  }

  GRAMIAN_INLINE Batch weight(int position) const {
    return load(sweep_.rows.weights + position * kLanes);
  }

  GRAMIAN_INLINE WideBatch value(int position, int j) const {
    const ExactRows& rows = sweep_.rows;
    const std::ptrdiff_t at = j * rows.stride + position * kLanes;
    return {load(rows.values + at), rows.low ? load(rows.low + at) : Batch(0.0)};
  }

  // running = running + the row at a position.
  GRAMIAN_INLINE void add(int position) {
    const Batch w = weight(position);
    for (int j = 0; j < solver_.variables(); ++j) {
      row_.at[j] = difference<Number>(value(position, j), shifts_.at[j]);
    }
    add_row(running_.at, w, presence(w), row_.at, solver_.variables());
  }

  // The middle's mean, or else the block's first row, which is in all of its windows: then a
  // constant becomes exactly 0, and no shift comes from a spike that the window does not hold.
  // If that row is absent, the nearest one will do.
  GRAMIAN_INLINE void choose_shifts(int start) {
    const bool middle = sweep_.middle.hi;
    Mask lacking = middle ? load(sweep_.middle.hi) == Batch(0.0) : Mask(true);
    for (int j = 0; j < solver_.variables(); ++j) {
      shifts_.at[j] = middle ? load(sweep_.middle + (sums() + j) * kLanes) : broadcast({});
    }
    const int rows = sweep_.tail + sweep_.block;
    for (int i = 0; i < rows && xsimd::any(lacking); ++i) {
      const int position = start + (i < sweep_.block ? sweep_.tail + i : rows - 1 - i);
      const Mask taken = lacking & (weight(position) > Batch(0.0));
      for (int j = 0; j < solver_.variables(); ++j) {
        const WideBatch found = value(position, j), old = shifts_.at[j];
        shifts_.at[j] = {select(taken, found.hi, old.hi), select(taken, found.lo, old.lo)};
      }
      lacking = lacking & ~taken;
    }
  }

  // For each strip, the sums of the middle and of the tail's later strips.
  GRAMIAN_INLINE void sum_tail(int start) {
    Number* later = later_ + (sweep_.strips() - 1) * sums();
    for (int k = 0; k < sums(); ++k) {
      const WideBatch sum = sweep_.middle.hi ? load(sweep_.middle + k * kLanes) : broadcast({});
      later[k] = make<Number>(sum.hi, sum.lo);
    }
    for (int strip = sweep_.strips() - 1; strip > 0; --strip, later -= sums()) {
      for (int k = 0; k < sums(); ++k) running_.at[k] = zero();
      const int count = within_strip(sweep_.tail - strip * kStrip);
      for (int i = 0; i < count; ++i) add(start + strip * kStrip + i);
      for (int k = 0; k < sums(); ++k) later[k - sums()] = later[k] + running_.at[k];
    }
  }

  GRAMIAN_INLINE void solve_strip(int start, int strip) {
    const int first = start + strip * kStrip;
    const int leaving = within_strip(sweep_.tail - strip * kStrip);
    const int windows = within_strip(sweep_.block - strip * kStrip);
    if (!needs_solving(first, windows)) return pass_over(first + sweep_.tail, windows);
    for (int k = 0; k < sums(); ++k) running_.at[k] = later_[strip * sums() + k] + earlier_[k];
    for (int i = leaving; i >= 0; --i) {
      if (i < leaving) add(first + i);
      for (int k = 0; k < sums(); ++k) suffixes_[i * sums() + k] = running_.at[k];
    }
    if (filled_ + windows > kStrip) flush();
    if constexpr (!Line && !kCareful<Number>) {
      const Number* const shared = suffixes_ + leaving * sums();
      solver_.bound_variances([&](int k) GRAMIAN_LAMBDA_INLINE { return shared[k]; }, shifts_.at,
                              kStrip + sweep_.strips(), windows);
    }
    for (int k = 0; k < sums(); ++k) running_.at[k] = zero();
    for (int i = 0; i < windows; ++i) {
      add(first + sweep_.tail + i);
      if (!needs_solving(first + i, 1)) {
        skip(1);
        continue;
      }
      const Number* const suffix = suffixes_ + (i < leaving ? i : leaving) * sums();
      solver_.solve([&](int k) GRAMIAN_LAMBDA_INLINE { return suffix[k] + running_.at[k]; },
                    shifts_.at, kStrip + sweep_.strips(), sweep_.sheet + filled_++ * kLanes,
                    kStrip * kLanes);
    }
    for (int k = 0; k < sums(); ++k) earlier_[k] = earlier_[k] + running_.at[k];
  }

  // A careful sweep solves only the steps at which the fast one left some lane in doubt.
  GRAMIAN_INLINE bool needs_solving(int step, int steps) const {
    if (!kCareful<Number>) return true;
    for (int lane = 0; lane < kLanes; ++lane) {
      const std::int64_t first = first_window(lane) + step;
      for (std::int64_t i = first; i < first + steps && i < results_.count; ++i) {
        if (results_.statuses[i] == FitStatus::doubtful) return true;
      }
    }
    return false;
  }

  GRAMIAN_INLINE void skip(int steps) {
    if (filled_ > 0) flush();
    written_ += steps;
  }

  // Takes in a strip's rows, and leaves its windows as they are.
  GRAMIAN_INLINE void pass_over(int position, int windows) {
    skip(windows);
    for (int k = 0; k < sums(); ++k) running_.at[k] = zero();
    for (int i = 0; i < windows; ++i) add(position + i);
    for (int k = 0; k < sums(); ++k) earlier_[k] = earlier_[k] + running_.at[k];
    checkpoint(std::int64_t{40} * windows * sums());
  }

  GRAMIAN_INLINE std::int64_t first_window(int lane) const {
    return sweep_.first + lane * sweep_.blocks * sweep_.block;
  }

  GRAMIAN_INLINE void flush() {
    for (int lane = 0; lane < kLanes; ++lane) {
      results_.write(sweep_.sheet + lane, kStrip * kLanes, kLanes, first_window(lane) + written_,
                     filled_);
    }
    checkpoint(std::int64_t{8} * filled_ * sums() * solver_.variables());
    written_ += filled_;
    filled_ = 0;
  }

  const Sweep sweep_;
  ManyResults& results_;
  LaneSolver<Number, Line> solver_;
  LaneArray<WideBatch, kVariables> shifts_;
  LaneArray<Number, kVariables> row_;
  LaneArray<Number, (kVariables > 0 ? sum_count(kVariables) : 0)> running_;
  Number* const earlier_;  // The sums of the block's strips so far.
  Number* const later_;
  Number* const suffixes_;
  int filled_ = 0, written_ = 0;  // Steps in the sheet, and before it.
};

template <class Number, bool Line>
void sweep_as(const Sweep& sweep, ManyResults& results) {
  Arena arena(sweep.scratch);
  Sweeper<Number, Line>(sweep, results, arena).run();
}

void sweep_fast(const Sweep& sweep, ManyResults& results) {
  is_line(results.model) ? sweep_as<Batch, true>(sweep, results)
                         : sweep_as<Batch, false>(sweep, results);
}

}  // namespace

const WindowKernels window_kernels{kLanes, interleave, sweep_fast, sweep_as<WideBatch, false>};

}  // namespace gramian::GRAMIAN_TARGET
