#include "gramian/base/interrupt.hpp"
#include "gramian/many/kernels.hpp"
#include "gramian/many/lane_solver.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

constexpr int kStrip = Sweep::kStrip;
static_assert(kStrip * kLanes <= ManyResults::kMostAtOnce);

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

  GRAMIAN_INLINE int run() {
    choose_shifts();
    sum_tail();
    for (int k = 0; k < sums(); ++k) {
      const WideBatch sum = middle(k);
      earlier_[k] = make<Number>(sum.hi, sum.lo);
    }
    count_ = middle(sums() + solver_.variables()).hi;
    for (int strip = 0; strip * kStrip < sweep_.steps; ++strip) solve_strip(strip);
    return doubts_;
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

  GRAMIAN_INLINE WideBatch middle(int k) const {
    return sweep_.middle.hi ? load(sweep_.middle + k * kLanes) : broadcast({});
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
  GRAMIAN_INLINE void choose_shifts() {
    Mask lacking = middle(0).hi == Batch(0.0);
    for (int j = 0; j < solver_.variables(); ++j) shifts_.at[j] = middle(sums() + j);
    const int rows = sweep_.tail + sweep_.steps;
    for (int i = 0; i < rows && xsimd::any(lacking); ++i) {
      const int position = i < sweep_.steps ? sweep_.tail + i : rows - 1 - i;
      const Mask taken = lacking & (weight(position) > Batch(0.0));
      for (int j = 0; j < solver_.variables(); ++j) {
        const WideBatch found = value(position, j), old = shifts_.at[j];
        shifts_.at[j] = {select(taken, found.hi, old.hi), select(taken, found.lo, old.lo)};
      }
      lacking = lacking & ~taken;
    }
  }

  // For each strip, the sums of the tail's later strips.
  GRAMIAN_INLINE void sum_tail() {
    Number* later = later_ + (sweep_.strips() - 1) * sums();
    for (int k = 0; k < sums(); ++k) later[k] = zero();
    for (int strip = sweep_.strips() - 1; strip > 0; --strip, later -= sums()) {
      for (int k = 0; k < sums(); ++k) running_.at[k] = zero();
      const int count = within_strip(sweep_.tail - strip * kStrip);
      for (int i = 0; i < count; ++i) add(strip * kStrip + i);
      for (int k = 0; k < sums(); ++k) later[k - sums()] = later[k] + running_.at[k];
    }
  }

  // Suffix i is of the rows before the strip's steps that its i-th window holds.
  GRAMIAN_INLINE void sum_suffixes(int strip, int leaving) {
    for (int k = 0; k < sums(); ++k) running_.at[k] = later_[strip * sums() + k] + earlier_[k];
    for (int i = leaving; i >= 0; --i) {
      if (i < leaving) add(strip * kStrip + i);
      for (int k = 0; k < sums(); ++k) suffixes_[i * sums() + k] = running_.at[k];
    }
  }

  // Discounts the rows before a step. There is then no tail, so suffix 0 holds all those of
  // earlier strips, and `kept` is their discount since the strip began.
  GRAMIAN_INLINE void age(int step, Batch& kept) {
    const Batch decay = load(sweep_.decays + step * kLanes);
    kept *= decay;
    count_ = count_ * decay + presence(weight(step));
    for (int k = 0; k < sums() - 1; ++k) {
      running_.at[k] = running_.at[k] * make<Number>(decay);
      suffixes_[k] = earlier_[k] * make<Number>(kept);
    }
  }

  GRAMIAN_INLINE void solve_strip(int strip) {
    const int first = strip * kStrip, steps = within_strip(sweep_.steps - first);
    const int leaving = within_strip(sweep_.tail - first);
    const bool decays = sweep_.decays;
    const double chain = (kStrip + sweep_.strips()) * (decays ? 2 : 1);
    bool any_wanted = decays;
    for (int i = 0; i < steps; ++i) any_wanted |= wanted(first + i);
    if (any_wanted) sum_suffixes(strip, leaving);
    if (!Line && !kCareful<Number> && !decays) {
      const Number* const shared = suffixes_ + leaving * sums();
      solver_.bound_variances([&](int k) GRAMIAN_LAMBDA_INLINE { return shared[k]; }, shifts_.at,
                              chain, steps);
    }
    for (int k = 0; k < sums(); ++k) running_.at[k] = zero();
    Batch kept(1.0);
    for (int i = 0; i < steps; ++i) {
      if (decays) age(first + i, kept);
      add(sweep_.tail + first + i);
      if (!wanted(first + i)) continue;
      const Number* const suffix = suffixes_ + (i < leaving ? i : leaving) * sums();
      solver_.solve([&](int k) GRAMIAN_LAMBDA_INLINE { return suffix[k] + running_.at[k]; },
                    shifts_.at, chain, sweep_.sheet + i * kLanes, kStrip * kLanes,
                    decays ? &count_ : nullptr);
      if (kCareful<Number>) write(first, i, 1);
    }
    if (!kCareful<Number>) write(first, 0, steps);
    const Number* const before = decays ? suffixes_ : earlier_;
    for (int k = 0; k < sums(); ++k) earlier_[k] = before[k] + running_.at[k];
    checkpoint(std::int64_t{8} * steps * sums() * solver_.variables());
  }

  GRAMIAN_INLINE bool wanted(int step) const { return !kCareful<Number> || sweep_.doubtful[step]; }

  // Some steps of the strip that begins at step `first`, from its i-th on.
  GRAMIAN_INLINE void write(int first, int i, int steps) {
    doubts_ += results_.write(sweep_.sheet + i * kLanes, kStrip * kLanes,
                              sweep_.fits + (first + i) * kLanes, steps * kLanes, sweep_.origin);
  }

  const Sweep sweep_;
  ManyResults& results_;
  LaneSolver<Number, Line> solver_;
  LaneArray<WideBatch, kVariables> shifts_;
  LaneArray<Number, kVariables> row_;
  LaneArray<Number, (kVariables > 0 ? sum_count(kVariables) : 0)> running_;
  Number* const earlier_;  // The sums of the middle and of the steps' strips so far.
  Number* const later_;
  Number* const suffixes_;
  Batch count_{};  // The sum of the rows' discounts.
  int doubts_ = 0;
};

template <class Number, bool Line>
int sweep_as(const Sweep& sweep, ManyResults& results) {
  Arena arena(sweep.scratch);
  return Sweeper<Number, Line>(sweep, results, arena).run();
}

int sweep_fast(const Sweep& sweep, ManyResults& results) {
  return is_line(results.model) ? sweep_as<Batch, true>(sweep, results)
                                : sweep_as<Batch, false>(sweep, results);
}

}  // namespace

const WindowKernels window_kernels{kLanes, sweep_fast, sweep_as<WideBatch, false>};

}  // namespace gramian::GRAMIAN_TARGET
