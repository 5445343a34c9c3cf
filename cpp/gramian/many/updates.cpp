// A block is halved down to short runs as in Windows::halve, but with plain sums. Runs that are
// left in doubt are then done again from double-double sums, with a step of refinement.
#include "gramian/many/updates.hpp"

#include <numeric>

namespace gramian {
namespace {

constexpr int kMostRows = UpdateKernels::kMostRows;

// In a run of m, a window's share of the factor costs p^3 / m, and its own rows m^2 p + m^3.
// The sums of a careful run cost more than its factor.
int longest_run(const ManyModel& model, bool careful) {
  const double length = (careful ? 2.8 : 2) * std::sqrt(model.parameters());
  return std::min(round_up(static_cast<int>(length), kMaxLanes), kMostRows);
}

}  // namespace

bool Updater::suits(const ManyModel& model, const Timeline& timeline) {
  if (timeline.rule.span > 0 || timeline.rule.decays()) return false;
  if (model.terms < 12 || (model.stats && (!model.intercept || model.ridge > 0))) return false;
  return std::min(timeline.rule.rows, timeline.size()) >=
         model.parameters() + (model.suits_lanes() ? 2 * kMaxLanes : 1);
}

bool Updater::goes_first(const ManyModel& model, const Timeline& timeline) {
  return model.terms >= 24 && suits(model, timeline);
}

Updater::Updater(const Windows& windows, const Pool& pool, ManyResults& results)
    : windows_(windows),
      pool_(pool),
      results_(results),
      model_(results.model),
      longest_(model_, longest_run(model_, true)),
      rounding_(roundings(windows.data, model_.intercept)),
      shifts_(model_.variables()),
      levels_(1),
      staged_(2 * kMostRows * longest_.width),
      extras_(2 * longest_.entries * longest_.extras),
      weights_(longest_.extras),
      scratch_(longest_.scratch()),
      sheet_(model_.figures() * longest_.lanes) {}

void Updater::fit(const Block& block) {
  block_ = &block;
  const Moments& middle = windows_.middle(block).moments;
  if (model_.intercept && middle.rows == 0) choose_shifts();
  retries_ = 8 + block.ends.size() / 16;
  refinable_.clear();
  for (Precision precision : {Precision::fast, Precision::careful}) {
    adopt(middle, block.middle(), precision);
    descend(block.ends, 0);
    if (refinable_.empty()) break;
  }
}

// Each variable's median over the block's first few rows.
void Updater::choose_shifts() {
  const ExactRows from = pool_.rows(*block_, block_->ends.begin);
  std::vector<int> sample;
  for (int i = 0; i < block_->ends.size() && sample.size() < 15; ++i) {
    if (from.weights[i] > 0) sample.push_back(i);
  }
  for (int j = 0; j < model_.variables(); ++j) {
    shifts_.set(j, {});
    if (sample.empty()) continue;
    const double* const values = from.values + j * from.stride;
    const auto median = sample.begin() + std::ssize(sample) / 2;
    std::ranges::nth_element(sample, median, {}, [&](int i) { return values[i]; });
    shifts_.set(j, {values[*median], from.low ? from.low[j * from.stride + *median] : 0});
  }
}

// Starts the first level. With an intercept the shifts become the means, and else they stay 0.
void Updater::adopt(const Moments& moments, RowRange range, Precision precision) {
  Sums& sums = levels_[0];
  sums.products.assign(longest_.width * longest_.width, 0.0);
  sums.low.assign(precision == Precision::careful ? sums.products.size() : 0, 0.0);
  sums = {std::move(sums.products), std::move(sums.low), range, moments.rows, moments.weight.hi, 0};
  if (moments.rows == 0) return;
  const auto set = [&](std::ptrdiff_t place, Wide sum) {
    sums.products[place] = sum.hi;
    if (sums.careful()) sums.low[place] = sum.lo;
  };
  const int first = model_.intercept;
  if (model_.intercept) {
    shifts_ = moments.mean;
    set(0, moments.weight);
  }
  for (int i = 0; i < model_.variables(); ++i) {
    const Wide moment = moments.weight * moments.mean[i];
    for (int j = 0; j <= i; ++j) {
      Wide sum = moments.cross(i, j);
      if (!model_.intercept) sum += moment * moments.mean[j];
      set((first + j) * longest_.width + first + i, sum);
    }
  }
}

void Updater::extend(Sums& sums, RowRange range) {
  double* const low = staged_.data() + staged_.size() / 2;
  const WideOut staged{staged_.data(), sums.careful() ? low : nullptr};
  for (const RowRange& more : range.around(sums.range)) {
    for (std::int64_t first = more.begin; first < more.end; first += kMostRows) {
      const auto count = static_cast<int>(std::min<std::int64_t>(more.end - first, kMostRows));
      const ExactRows from = pool_.rows(*block_, first);
      for (double weight : std::span(from.weights, count)) {
        sums.rows += weight > 0;
        sums.weight += weight;
      }
      kernels_.stage(model_, from, shifts_.begin(), count, staged, longest_.width, 1);
      kernels_.add(longest_, staged, count, sums.wide(), scratch_.data());
      ++sums.additions;
    }
  }
  sums.range = range;
}

// Whether windows are few enough for one run, and share enough rows or have no fit anyway.
bool Updater::is_run(RowRange ends, const Sums& shared) const {
  return ends.size() <= longest_run(model_, shared.careful()) &&
         (shared.rows >= model_.parameters() + ends.size() ||
          shared.rows + ends.size() <= model_.least_rows());
}

// The sums at `level` are of some rows that these windows share, and may be overwritten. Careful
// ones are for the refinable windows alone.
void Updater::descend(RowRange ends, std::size_t level) {
  const bool careful = levels_[level].careful();
  const int run = longest_run(model_, careful);
  if (careful) {
    const auto first = std::ranges::lower_bound(refinable_, ends.begin);
    const auto end = std::ranges::lower_bound(refinable_, ends.end);
    if (first == end) return;
    ends = {*first, end[-1] + 1};
  } else if (4 * std::ssize(refinable_) > ends.begin - block_->ends.begin + run) {
    // Where many windows so far need refining, every run will, and plain sums would be wasted.
    for (std::int64_t end = ends.begin; end < ends.end; ++end) refinable_.push_back(end);
    return;
  }
  extend(levels_[level], windows_.shared_by(ends));
  const std::int64_t count = ends.size();
  if (count == 1 || is_run(ends, levels_[level])) {
    if (solve(ends, levels_[level])) {
      if (!careful) results_.list(FitStatus::doubtful, ends.begin, ends.end, refinable_);
      return;
    }
    // A row that the shared ones explain badly, such as a spike, spoils a run but not all its
    // parts.
    if (count == 1 || retries_-- <= 0) return;
  }
  const std::int64_t unit = count > run ? run : count > kMaxLanes ? kMaxLanes : 1;
  const std::int64_t cut = ends.begin + ceil_div(count, unit) / 2 * unit;
  if (level + 1 == levels_.size()) levels_.emplace_back();
  levels_[level + 1] = levels_[level];
  descend({ends.begin, cut}, level + 1);
  descend({cut, ends.end}, level);
}

// Rows before the group are absent.
void Updater::stage_extras(RowRange range, int position, const RunShape& shape, WideOut extras) {
  const auto count = static_cast<int>(range.end - std::max(range.begin, block_->tail.begin));
  if (range.end <= block_->tail.begin || count == 0) return;
  position += static_cast<int>(range.size()) - count;
  const ExactRows from = pool_.rows(*block_, range.end - count);
  std::copy_n(from.weights, count, weights_.begin() + position);
  kernels_.stage(model_, from, shifts_.begin(), count,
                 {extras.hi + position, extras.lo ? extras.lo + position : nullptr}, 1,
                 shape.extras);
}

// Returns what the kernel does, or true if no window needs it.
bool Updater::solve(RowRange ends, Sums& shared) {
  const RunShape shape(model_, static_cast<int>(ends.size()));
  const int more = shape.windows - 1;
  const bool careful = shared.careful();
  const WideOut sums = shared.wide();
  for (std::ptrdiff_t i = 0; careful && i < shape.entries; ++i) {
    for (std::ptrdiff_t j = 0; j < i; ++j) sums.set(i * shape.width + j, sums[j * shape.width + i]);
  }
  const std::ptrdiff_t size = shape.entries * shape.extras;
  const WideOut extras{extras_.data(), careful ? extras_.data() + size : nullptr};
  std::fill_n(extras_.begin(), careful ? 2 * size : size, 0.0);
  std::ranges::fill(weights_, 0.0);
  const std::int64_t length = windows_.timeline.rule.rows;
  stage_extras({ends.begin + 1 - length, ends.end - length}, 0, shape, extras);
  stage_extras({ends.begin + 1, ends.end}, more, shape, extras);

  double* const nobs = sheet_.data() + ManyModel::kNobs * shape.lanes;
  bool wanted[kMostRows];
  for (int i = 0; i < shape.windows; ++i) {
    const auto own = std::span(weights_).subspan(i, more);
    const std::int64_t rows = shared.rows + more - std::ranges::count(own, 0.0);
    nobs[i] = results_.weights ? std::accumulate(own.begin(), own.end(), shared.weight)
                               : static_cast<double>(rows);
    wanted[i] = ends.begin + i >= block_->first_wanted && rows >= model_.least_rows();
  }
  const RunOfWindows run{shape,           sums,
                         extras,          static_cast<double>(kMostRows + shared.additions),
                         shifts_.begin(), rounding_.data(),
                         scratch_.data(), sheet_.data()};
  std::fill_n(sheet_.begin() + ManyModel::kStatus * shape.lanes, shape.lanes,
              static_cast<double>(FitStatus::doubtful));
  const bool solved =
      std::count(wanted, wanted + shape.windows, true) == 0 || kernels_.solve(model_, run);
  std::int32_t fits[kMostRows];
  std::iota(fits, fits + shape.windows, 0);
  results_.write(sheet_.data(), static_cast<int>(shape.lanes), fits, shape.windows, ends.begin);
  for (int i = 0; i < shape.windows; ++i) {
    if (!wanted[i]) results_.reject(ends.begin + i);
  }
  return solved;
}

}  // namespace gramian
