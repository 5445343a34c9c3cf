// The update of stream.cpp for a chunk of one row, with that row's columns in the lanes.
#include "gramian/sgd/trickle.hpp"

#include "gramian/sgd/column_rules.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

using sgd::Flow;
using sgd::Record;
using xsimd::reduce_add;
using xsimd::select;

bool all_within(const double* values, int count, double least, double most) {
  const auto strays = [&]<class T>(At<T> at, T* sum) GRAMIAN_LAMBDA_INLINE {
    const T size = xsimd::abs(at(values));
    sum[0] += select(size == T(0) || (size >= T(least) && size <= T(most)), T(0), T(1));
  };
  return sum_in_lanes<1>(0, count, strays).of[0] == 0;
}

template <int Half>
struct Interleave {
  static constexpr std::size_t get(std::size_t i, std::size_t n) {
    return Half * n / 2 + i / 2 + i % 2 * n;
  }
};

GRAMIAN_INLINE void transpose_square(Batch* square) {
  unrolled<__builtin_ctz(kLanes)>([&](int) GRAMIAN_LAMBDA_INLINE {
    Batch next[kLanes];
    unrolled<kLanes>([&]<int K>(std::integral_constant<int, K>) GRAMIAN_LAMBDA_INLINE {
      next[K] = xsimd::shuffle(square[K / 2], square[(K + kLanes) / 2],
                               xsimd::make_batch_constant<std::uint64_t, Interleave<K % 2>>());
    });
    unrolled<kLanes>([&](int k) GRAMIAN_LAMBDA_INLINE { square[k] = next[k]; });
  });
}

// A record's words. The last holds its two floats.
enum Word { kMean, kLowMean, kSquares, kPeak, kIterate, kGradient, kStamp, kWords = 8 };
static_assert(sizeof(Record) == 8 * kWords && offsetof(Record, stamp) == 8 * kStamp);

// kLanes columns of a row.
struct Group {
  Batch mean, low_mean, squares, peak, iterate, gradient;
  Batch gap;  // The entry less the earlier mean.
  Batch metric, clock, curvature, average;
  double entries[kLanes], coef[kLanes], lengths[kLanes], rounding[kLanes];
  Record* records[kLanes];
};
static_assert(sizeof(Group) <= kLanes * sizeof(sgd::Scratch));

class RowUpdate {
 public:
  RowUpdate(const sgd::Row& row, Flow& flow)
      : row_(row), flow_(flow), groups_(reinterpret_cast<Group*>(flow.scratch)) {}

  GRAMIAN_INLINE void run() {
    gather();
    const double y_gap = row_.y - flow_.y_mean;
    flow_.y_mean += y_gap * share_;
    flow_.y_squares += root_ * y_gap * (root_ * y_gap);
    flow_.y_peak = xsimd::max(flow_.y_peak, root_ * xsimd::abs(y_gap));
    const double length = follow();
    const auto target = [&](double rest) { return y_gap * kept_ + rest * per_weight_; };
    step(0.5 / (length + xsimd::max(flow_.rest.length, 0.0) + 1), target(flow_.rest.iterate_level),
         target(flow_.rest.coef_level));
    flow_.weight = weight_;
    ++flow_.rows;
  }

 private:
  template <class Visit>
  GRAMIAN_INLINE void for_each_group(Visit visit) const {
    for (int g = 0; g * kLanes < size_; ++g) visit(groups_[g]);
  }

  // For a later row. Asking for a few columns at each stage keeps the memory busy throughout.
  template <int Begin, int End>
  GRAMIAN_INLINE void prefetch(const Group& group) const {
    const std::ptrdiff_t first = (&group - groups_) * kLanes;
    if (first >= row_.size) return;
    for (int k = Begin * kLanes / 8; k < End * kLanes / 8; ++k) {
      const int j = row_.indices[first + k + row_.size + sgd::kEntriesAhead];
      __builtin_prefetch(flow_.records + j);
      __builtin_prefetch(flow_.coef + j);
    }
  }

  // The row's own columns, then the common ones that it lacks. A negative peak marks the former.
  GRAMIAN_INLINE void gather() {
    Record* const records = flow_.records;
    const double* const coef = flow_.coef;
    int* const columns = flow_.columns;
    const float rounding = flow_.rounding;
    const auto place = [&](unsigned k, Record& record, double entry,
                           double slope) GRAMIAN_LAMBDA_INLINE {
      Group& group = groups_[k / kLanes];
      group.records[k % kLanes] = &record;
      group.entries[k % kLanes] = entry;
      group.coef[k % kLanes] = slope;
      group.lengths[k % kLanes] = record.length;
      group.rounding[k % kLanes] = record.rounding > rounding ? record.rounding : rounding;
    };
    const auto [indices, values, own, weight, y] = row_;
    Record* const old_records = (flow_.old_records += own) - own;
    double* const old_coef = (flow_.old_coef += own) - own;
    for (int k = 0; k < own; ++k) {
      const int j = columns[k] = indices[k];
      place(k, records[j], values[k], coef[j]);
      __builtin_prefetch(old_records + k + sgd::kEntriesAhead, 1);
      old_records[k] = records[j];
      old_coef[k] = coef[j];
    }
    int size = own;
    if (const int commons = flow_.commons) {
      for (int k = 0; k < own; ++k) records[columns[k]].peak *= -1;
      for (int k = 0; k < commons; ++k) {
        const int j = columns[size] = flow_.common[k];
        place(size, records[j], 0, coef[j]);
        size += !__builtin_signbit(records[j].peak);
      }
    }
    for (int k = size; k % kLanes; ++k) place(k, unused_, 0, 0);
    size_ = size;
  }

  // Takes the columns out of the rest, and adds the row to their summaries. Returns their length.
  GRAMIAN_INLINE double follow() {
    const double before = flow_.weight, per_before = 1 / before;
    const sgd::Rarity rarity = sgd::Rarity::of(flow_.rows + 1, true);
    const double floor = rarity.enough > 1 ? flow_.floor * per_weight_ : 0;
    const double ridge = ridge_ * per_weight_;
    Batch taken[4] = {0.0, 0.0, 0.0, 0.0}, length(0.0);
    for_each_group([&](Group& group) GRAMIAN_LAMBDA_INLINE {
      prefetch<0, 4>(group);
      Batch words[kWords];
      unrolled<kWords>([&](int k) GRAMIAN_LAMBDA_INLINE {
        words[k] = load(reinterpret_cast<double*>(group.records[k % kLanes]) + k / kLanes * kLanes);
      });
      unrolled<kWords / kLanes>(
          [&](int k) GRAMIAN_LAMBDA_INLINE { transpose_square(words + k * kLanes); });
      Batch mean = words[kMean], squares = words[kSquares];
      const Batch peak = xsimd::abs(words[kPeak]);
      const auto common = sgd::is_common(words[kStamp], mean, squares);
      add_to_rest(common, words[kStamp] * mean, load(group.coef), words[kIterate],
                  load(group.lengths), taken);
      sgd::catch_up(mean, squares, words[kStamp], before, per_before);
      const WideBatch then{select(common, words[kMean], mean),
                           select(common, words[kLowMean], Batch(0.0))};
      const Batch gap = (load(group.entries) - then.hi) - then.lo, jump = root_ * gap;
      const WideBatch now = then + WideBatch{gap * share_, Batch(0.0)};
      group.mean = now.hi;
      group.low_mean = now.lo;
      group.squares = squares + jump * jump;
      group.peak = xsimd::max(peak, xsimd::abs(jump));
      group.iterate = words[kIterate];
      group.gradient = words[kGradient];
      group.gap = gap;
      group.clock = clock_of(squares, group.squares);
      group.curvature = curvature_of(squares, peak);
      const Batch variance = group.squares * per_weight_;
      const Batch rare = rareness(now.hi, group.squares, group.peak, weight_, rarity);
      group.metric = metric_of(variance, load(group.rounding) * now.hi, ridge, floor * rare);
      length += variance * group.metric;
    });
    move_rest(taken, -1);
    return reduce_add(length);
  }

  // The targets are what the iterate and the average should add to their levels.
  GRAMIAN_INLINE void step(double first_rate, double iterate_target, double target) {
    const double unit = (flow_.rows + 1) * per_weight_, growth = 1 / kept_, of_y = flow_.y_squares;
    Batch fitted(0.0), length(0.0);
    for_each_group([&](Group& group) GRAMIAN_LAMBDA_INLINE {
      prefetch<4, 5>(group);
      group.metric = limited(group.metric, group.peak, first_rate * unit);
      group.iterate = reined(group.iterate, group.squares, group.clock * growth, of_y);
      group.average = reined(load(group.coef), group.squares, group.clock * growth, of_y);
      fitted += group.gap * group.iterate;
      length += group.gap * group.metric * group.gap;
    });
    const double usual =
        unit * sgd::fallen_rate(first_rate, flow_.rows, sgd::patience_for(first_rate));
    const double rate = xsimd::min(usual, 1 / (row_.weight * kept_ * kept_ * reduce_add(length)));
    const double pull = rate * row_.weight * kept_ * (kept_ * reduce_add(fitted) - iterate_target);
    const double ridge = ridge_, fixed_share = ridge > 0 ? flow_.ridge / ridge : 0;
    for_each_group([&](Group& group) GRAMIAN_LAMBDA_INLINE {
      prefetch<5, 6>(group);
      group.iterate -= pull * (group.metric * group.gap);
      if (ridge > 0) {
        const Batch anchor = anchor_of(group.average, group.clock, fixed_share);
        const Batch decay = rate * ridge * (1.0 - group.clock) * group.metric;
        group.iterate = anchor + (group.iterate - anchor) / (1.0 + decay);
      }
      group.average = averaged(group.average, group.iterate, group.clock);
    });
    Verdict verdict = judge(1, target);
    if (!(verdict.loss <= sgd::kMargin * of_y)) verdict = retreat(verdict, target);
    flow_.loss = verdict.loss;
    scatter(row_.weight * verdict.residual);
  }

  struct Verdict {
    double residual;  // The row's.
    double loss;      // On all the rows seen.
  };

  // Of the averages times `factor`. The row pulls the level away from the earlier rows' best.
  GRAMIAN_INLINE Verdict judge(double factor, double target) const {
    Batch fitted(0.0), change(0.0);
    for_each_group([&](const Group& group) GRAMIAN_LAMBDA_INLINE {
      const Batch coef = factor * group.average, move = coef - load(group.coef);
      fitted += group.gap * coef;
      change += move * (2.0 * group.gradient + group.curvature * move);
    });
    const double residual = kept_ * reduce_add(fitted) - target;
    return {residual, xsimd::max(flow_.loss + reduce_add(change), 0.0) +
                          row_.weight / kept_ * residual * residual};
  }

  // Scales the averages to where the loss, a parabola through three verdicts, is least.
  Verdict retreat(Verdict whole, double target) {
    const Verdict flat = judge(0, target);
    const double bend = 2 * (whole.loss + flat.loss) - 4 * judge(0.5, target).loss;
    double factor = 0.5 - (whole.loss - flat.loss) / (2 * bend);
    Verdict scaled = judge(factor, target);
    if (!(bend > 0 && factor > 0 && factor < 1 && scaled.loss <= flow_.y_squares)) {
      factor = 0;
      scaled = {flat.residual, flow_.y_squares};
    }
    for_each_group([&](Group& group)
                       GRAMIAN_LAMBDA_INLINE { group.iterate = group.average *= factor; });
    return scaled;
  }

  GRAMIAN_INLINE void scatter(double miss) {
    Batch added[4] = {0.0, 0.0, 0.0, 0.0};
    const int* columns = flow_.columns;
    double* const coef = flow_.coef;
    int commons = 0, left = size_;
    for_each_group([&](Group& group) GRAMIAN_LAMBDA_INLINE {
      prefetch<6, 8>(group);
      const Batch turn = group.curvature * (group.average - load(group.coef)), stamp(weight_);
      const Batch length =
          select(group.squares > Batch(0.0), group.squares / (group.squares + ridge_), Batch(0.0));
      const auto common = sgd::is_common(stamp, group.mean, group.squares);
      Batch words[kWords] = {group.mean, group.low_mean, group.squares,
                             group.peak, group.iterate,  group.gradient + turn + miss * group.gap,
                             stamp,      stamp};
      unrolled<kWords / kLanes>(
          [&](int k) GRAMIAN_LAMBDA_INLINE { transpose_square(words + k * kLanes); });
      unrolled<kWords>([&](int k) GRAMIAN_LAMBDA_INLINE {
        store(reinterpret_cast<double*>(group.records[k % kLanes]) + k / kLanes * kLanes, words[k]);
      });
      // Rounded to a float, so that the rest gets back what it gave.
      const Batch stored = (length + 0x1p29) - 0x1p29;
      add_to_rest(common, stamp * group.mean, group.average, group.iterate, stored, added);
      store(group.coef, group.average);
      store(group.lengths, stored);
      for (int k = 0; k < kLanes && k < left; ++k) {
        coef[columns[k]] = group.coef[k];
        group.records[k]->length = static_cast<float>(group.lengths[k]);
        group.records[k]->rounding = static_cast<float>(group.rounding[k]);
      }
      for (auto mask = common.mask(); mask; mask &= mask - 1) {
        flow_.common[commons++] = columns[__builtin_ctzll(mask)];
      }
      columns += kLanes;
      left -= kLanes;
    });
    flow_.commons = commons;
    move_rest(added, 1);
  }

  GRAMIAN_INLINE static void add_to_rest(Batch::batch_bool_type common, Batch sum, Batch coef,
                                         Batch iterate, Batch length, Batch* totals) {
    const Batch parts[] = {sum * coef, sum * iterate, coef * coef, length};
    unrolled<4>([&](int k)
                    GRAMIAN_LAMBDA_INLINE { totals[k] += select(common, Batch(0.0), parts[k]); });
  }

  GRAMIAN_INLINE void move_rest(const Batch* totals, double sign) {
    sgd::Totals<4> sums;
    unrolled<4>([&](int k) GRAMIAN_LAMBDA_INLINE { sums.of[k] = reduce_add(totals[k]); });
    flow_.rest.add(sums, sign);
  }

  const sgd::Row& row_;
  Flow& flow_;
  Group* const groups_;
  const double weight_ = flow_.weight + row_.weight, per_weight_ = 1 / weight_;
  // The row's share of the weight, and the earlier rows'.
  const double share_ = row_.weight * per_weight_, kept_ = flow_.weight * per_weight_;
  const double root_ = __builtin_sqrt(flow_.weight * share_);
  const double ridge_ = flow_.ridge + flow_.row_ridge * (flow_.rows + 1);
  int size_ = 0;
  Record unused_{};  // Fills the last group.
};

void take_rows(const sgd::Row* rows, int count, Flow& flow) {
  for (int i = 0; i < count; ++i) RowUpdate(rows[i], flow).run();
}

}  // namespace

const sgd::TrickleKernels trickle_kernels{all_within, take_rows};

}  // namespace gramian::GRAMIAN_TARGET
