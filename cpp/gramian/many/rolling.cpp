#include "gramian/many/rolling.hpp"

#include "gramian/base/pages.hpp"
#include "gramian/base/threads.hpp"
#include "gramian/many/lacking_levels.hpp"
#include "gramian/many/updates.hpp"

namespace gramian {
namespace {

// The blocks that one lane takes in a sweep.
int blocks_in_a_lane(const Windows& windows) {
  if (windows.middle > 0 || windows.expanding()) return 1;
  const auto rows = std::min<std::int64_t>(200, ceil_div(windows.data.rows, kMaxLanes));
  return static_cast<int>(ceil_div(rows, windows.block));
}

// One thread's means of fitting a sweep: a stretch of windows for each lane.
class Roller {
 public:
  Roller(const Windows& windows, ManyResults& results) : windows_(windows), results_(results) {}

  void fit(std::int64_t first, std::int64_t end) {
    // These rows are still checked, as part of the first window that is wanted.
    if (end <= first_wanted_ && first_wanted_ < data_.rows && !results_.rows && !results_.weights) {
      return results_.reject(first, end - first);
    }
    if (results_.model.suits_lanes()) {
      sweep(first, end);
    } else if (!updated_) {
      std::fill(results_.statuses + first, results_.statuses + end, FitStatus::doubtful);
    }
    std::vector<std::int64_t> doubtful;
    for (; first < end; first += windows_.block, doubtful.clear()) {
      results_.list_doubtful(first, std::min(first + windows_.block, end), doubtful);
      if (!doubtful.empty()) refit(doubtful);
    }
  }

 private:
  static constexpr std::ptrdiff_t kStagedStride = ExactReader::kRows + kMaxLanes;

  void allocate() {
    const int variables = data_.variables();
    reader_.emplace(data_);
    columns_ = 1 + variables * (ExactReader::may_have_low(data_) ? 2 : 1);
    const std::ptrdiff_t stride = ((windows_.tail() + stretch_) | 1) * std::ptrdiff_t{lanes_};
    sweep_ = {windows_.block, blocks_in_a_lane(windows_), windows_.tail(), {}, {}, 0, nullptr,
              nullptr};
    const std::size_t scratch = lane_scratch_size(results_.model, sweep_.sets());
    const std::size_t sheet = results_.model.figures() * Sweep::kStrip * kMaxLanes;
    const std::size_t staged = columns_ * lanes_ * kStagedStride;
    space_.resize(scratch + sheet + staged + columns_ * stride);
    sweep_.scratch = space_.data();
    sweep_.sheet = sweep_.scratch + scratch;
    staged_ = sweep_.sheet + sheet;
    rows_ = staged_ + staged;
    sweep_.rows = {rows_, rows_ + stride,
                   columns_ > 1 + variables ? rows_ + (1 + variables) * stride : nullptr, stride};
  }

  // Runs the kernels that are quicker than refitting the doubtful windows.
  void sweep(std::int64_t first, std::int64_t end) {
    // A refit costs as much as a careful sweep spends on so many windows.
    const double ratio = 3 + 8000 / (36.0 + square(data_.variables()));
    const auto pays = [&] {
      return static_cast<double>(results_.count_doubtful(first, end) - 1) * ratio >
             static_cast<double>(end - first);
    };
    const auto run = [&](auto kernel) {
      kernel(sweep_, results_);
      if (first < first_wanted_) results_.reject(first, std::min(end, first_wanted_) - first);
    };
    if (updated_ && !pays()) return;
    if (!reader_) allocate();
    sweep_.first = first;
    stage(first - windows_.middle * windows_.block - windows_.tail(), windows_.tail(), 0);
    stage(first, stretch_, windows_.tail());
    if (windows_.middle > 0) stage_middles(first / windows_.block);
    run(kernels_.fast);
    if (!updated_ && Updater::suits(results_.model, windows_.length) && pays()) {
      if (!updater_) updater_.emplace(windows_, results_);
      for (std::int64_t start = first; start < end; start += windows_.block) {
        updater_->fit(start, std::min(start + windows_.block, end));
      }
    }
    if (pays()) run(kernels_.careful);
  }

  // Puts `count` rows into each lane at `position`, lane 0's from row `first` on. Rows outside the
  // data are absent.
  void stage(std::int64_t first, int count, int position) {
    const int variables = data_.variables();
    for (int done = 0; done < count; done += ExactReader::kRows) {
      const int size = std::min(count - done, ExactReader::kRows);
      for (int lane = 0; lane < lanes_; ++lane) {
        const std::int64_t start = first + done + lane * stretch_;
        const std::int64_t begin = std::max<std::int64_t>(start, 0);
        const auto present = static_cast<int>(
            std::clamp<std::int64_t>(std::min(start + size, data_.rows) - begin, 0, size));
        const ExactRows from = present > 0 ? reader_->load(begin, present) : ExactRows{};
        for (int c = 0; c < columns_; ++c) {
          double* const to = staged_ + (c * lanes_ + lane) * kStagedStride;
          const bool loaded = present > 0 && (c <= variables || from.low);
          if (present < size || !loaded) std::fill_n(to, size, 0.0);
          if (!loaded) continue;
          const double* column = c == 0           ? from.weights
                                 : c <= variables ? from.values + (c - 1) * from.stride
                                                  : from.low + (c - 1 - variables) * from.stride;
          std::copy_n(column, present, to + (begin - start));
        }
      }
      for (int c = 0; c < columns_; ++c) {
        kernels_.interleave(staged_ + c * lanes_ * kStagedStride, kStagedStride, size,
                            rows_ + c * sweep_.rows.stride + (position + done) * lanes_);
      }
    }
  }

  // About their means, the middles' sums are their moments.
  void stage_middles(std::int64_t first_block) {
    const int variables = data_.variables(), sums = sum_count(variables);
    middle_ = WideArray((sums + variables) * lanes_);
    for (int lane = 0; lane < lanes_ && first_block + lane < windows_.blocks(); ++lane) {
      const Moments& moments = windows_.middle_moments(first_block + lane);
      const auto put = [&](int k, Wide value) { middle_.set(k * lanes_ + lane, value); };
      put(0, moments.weight);
      put(sums - 1, {static_cast<double>(moments.rows)});
      for (int i = 0; i < variables; ++i) {
        put(sums + i, moments.mean[i]);
        for (int j = 0; j <= i; ++j) put(triangle(i + 1) + 1 + j, moments.cross(i, j));
      }
    }
    sweep_.middle = middle_.begin();
  }

  void refit(std::span<const std::int64_t> ends) {
    windows_.halve(ends, [&](std::int64_t end, Moments moments) {
      results_.solve(end, std::move(moments), end >= first_wanted_);
    });
  }

  const Windows& windows_;
  ManyResults& results_;
  const Data& data_ = windows_.data;
  const std::int64_t first_wanted_ = windows_.first_wanted;
  const int stretch_ = blocks_in_a_lane(windows_) * windows_.block;
  const bool updated_ = Updater::goes_first(results_.model, windows_.length);
  const WindowKernels& kernels_ = window_kernels();
  const int lanes_ = kernels_.lanes;
  std::optional<Updater> updater_;
  std::optional<ExactReader> reader_;
  int columns_ = 0;  // The weights, the values, and their low words if there are any.
  Array<double> space_;
  double *staged_ = nullptr, *rows_ = nullptr;
  WideArray middle_;
  Sweep sweep_{};
};

// Calls fit(first, end) for each `step` windows, on a `Fitter` that belongs to the thread.
template <class Fitter>
void fit_in_steps(const Windows& windows, std::int64_t step, int threads, ManyResults& results) {
  const std::int64_t rows = windows.data.rows;
  const double row_cost = square(windows.data.variables());
  const std::int64_t size =
      step * static_cast<std::int64_t>(1 + 50e3 / (row_cost * static_cast<double>(step)));
  const std::int64_t tasks = ceil_div(rows, size);
  std::vector<std::optional<Fitter>> fitters(
      plan_threads(threads, tasks, row_cost * static_cast<double>(rows)));
  parallel_for(tasks, std::ssize(fitters), [&](int worker, std::int64_t task) {
    auto& fitter = fitters[worker];
    if (!fitter) fitter.emplace(windows, results);
    const std::int64_t end = std::min((task + 1) * size, rows);
    for (std::int64_t first = task * size; first < end; first += step) {
      fitter->fit(first, std::min(first + step, end));
    }
  });
}

void refit_lacking_levels(const Windows& windows, int threads, ManyResults& results) {
  const Data& data = windows.data;
  const std::int64_t failed = std::ssize(results.without_fit(windows.first_wanted, data.rows));
  if (failed == 0) return;
  const auto lacking = LackingLevels::of_windows(data, windows.length, results);
  const int workers = plan_threads(threads, windows.blocks(), 5000 * static_cast<double>(failed));
  parallel_for(windows.blocks(), workers, [&](int, std::int64_t block) {
    const std::int64_t first = std::max(block * windows.block, windows.first_wanted);
    const std::int64_t end = std::min((block + 1) * windows.block, data.rows);
    windows.halve(results.without_fit(first, end),
                  [&](std::int64_t fit, const Moments& moments) { lacking.solve(fit, moments); });
  });
}

}  // namespace

void fit_rolling(const Data& data, std::int64_t window, std::int64_t first_wanted, int threads,
                 ManyResults& results) {
  if (data.rows == 0) return;
  const Windows windows(data, window, first_wanted, threads);
  if (Updater::goes_first(results.model, windows.length)) {
    fit_in_steps<Updater>(windows, windows.block, threads, results);
  }
  const int lanes = results.model.suits_lanes() ? window_kernels().lanes : 1;
  fit_in_steps<Roller>(windows, lanes * blocks_in_a_lane(windows) * windows.block, threads,
                       results);
  if (!results.categories.empty()) refit_lacking_levels(windows, threads, results);
}

}  // namespace gramian
