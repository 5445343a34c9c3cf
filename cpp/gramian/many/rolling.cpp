// The rows are cut into blocks no longer than the window. The windows that end in one block share
// a middle of whole blocks, which short windows lack; before it lies a tail that they leave row by
// row. Middles are merged from the blocks' moments, and the kernel adds tails and blocks to them.
#include "gramian/many/rolling.hpp"

#include <cstring>

#include "gramian/many/rows.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"

namespace gramian {
namespace {

struct Plan {
  Plan(const Data& data, std::int64_t length) : window(std::min(length, data.rows)) {
    // A longer block spreads the cost of its moments; a shorter one stays in the cache.
    const int variables = data.variables();
    const std::int64_t longest =
        std::clamp(std::max(24576 / (variables + 1), 16 * variables), 1024, 4096);
    block = static_cast<int>(window / ceil_div(window, longest));
    const bool expanding = window == data.rows;
    middle = expanding ? ceil_div(data.rows, block) - 1 : window / block - 1;
    tail = expanding ? 0 : static_cast<int>(window - 1 - middle * block);
    blocks = middle > 0 || expanding
                 ? 1
                 : static_cast<int>(ceil_div<std::int64_t>(
                       std::min<std::int64_t>(200, ceil_div(data.rows, kMaxLanes)), block));
  }

  std::int64_t window;
  std::int64_t middle;  // In blocks.
  int block, tail;      // In rows.
  int blocks;           // That one lane takes in a sweep.

  int stretch() const { return blocks * block; }
};

// For each block, the moments of the plan.middle blocks before it: a suffix of one run of so many
// blocks, merged with a prefix of the next.
std::vector<Moments> sum_middles(const Data& data, const Plan& plan, int threads) {
  const std::int64_t count = ceil_div(data.rows, plan.block);
  const Moments none(data.terms(), data.targets());
  std::vector<Moments> blocks(count - 1), middles(count);
  const double cost = static_cast<double>(data.rows) * data.variables();
  parallel_for(count - 1, plan_threads(threads, count - 1, cost), [&](int, std::int64_t b) {
    blocks[b] = moments_of(data, {b * plan.block, (b + 1) * plan.block});
  });
  for (std::int64_t start = 0; start < count; start += plan.middle) {
    const std::int64_t end = std::min(start + plan.middle, count);
    for (std::int64_t b = start; b < end; ++b) {
      checkpoint(20 * none.cross.packed().size());
      middles[b] = b == start ? none : middles[b - 1];
      if (b > start) middles[b].merge(blocks[b - 1]);
    }
    Moments suffix = none;
    for (std::int64_t b = start + plan.middle - 1; b >= start && start > 0; --b) {
      checkpoint(20 * none.cross.packed().size());
      suffix.merge(blocks[b - plan.middle]);
      if (b < end) middles[b].merge(suffix);
    }
  }
  return middles;
}

// One thread's means of fitting a sweep: a stretch of windows for each lane.
class Roller {
 public:
  Roller(const Data& data, const Plan& plan, const std::vector<Moments>& middles,
         std::int64_t first_wanted, Results& results)
      : data_(data),
        plan_(plan),
        middles_(middles),
        first_wanted_(first_wanted),
        results_(results) {
    if (!results.model.suits_lanes()) return;
    const int variables = data.variables();
    reader_.emplace(data);
    columns_ = 1 + variables * (ExactReader::has_low(data) ? 2 : 1);
    const std::ptrdiff_t stride = ((plan.tail + plan.stretch()) | 1) * std::ptrdiff_t{lanes_};
    sweep_ = {plan.block, plan.blocks, plan.tail, {}, {}, 0, nullptr, nullptr};
    const std::size_t scratch = lane_scratch_size(results.model, sweep_.sets());
    const std::size_t sheet = results.model.figures() * Sweep::kStrip * kMaxLanes;
    const std::size_t staged = columns_ * lanes_ * kStagedStride;
    space_.reset(
        CacheLineAllocator<double>().allocate(scratch + sheet + staged + columns_ * stride));
    sweep_.scratch = space_.get();
    sweep_.sheet = sweep_.scratch + scratch;
    staged_ = sweep_.sheet + sheet;
    rows_ = staged_ + staged;
    sweep_.rows = {rows_, rows_ + stride,
                   columns_ > 1 + variables ? rows_ + (1 + variables) * stride : nullptr, stride};
  }

  void fit(std::int64_t first, std::int64_t end) {
    Verdict* const verdicts = results_.verdicts;
    // These rows are still checked, as part of the first window that is wanted.
    if (end <= first_wanted_ && first_wanted_ < data_.rows && !results_.rows && !results_.weights) {
      return results_.reject(first, end - first);
    }
    if (reader_) {
      sweep_.first = first;
      stage(first - plan_.middle * plan_.block - plan_.tail, plan_.tail, 0);
      stage(first, plan_.stretch(), plan_.tail);
      if (plan_.middle > 0) stage_middles(first / plan_.block);
      // A doubtful window costs as much as a careful sweep spends on some hundreds.
      if (run(kernels_.fast, first, end) * 256 > end - first + 256)
        run(kernels_.careful, first, end);
    } else {
      std::fill(verdicts + first, verdicts + end, Verdict::doubtful);
    }
    std::vector<std::int64_t> doubtful;
    while ((first = next_doubtful(first, end)) < end) {
      const std::int64_t block = first / plan_.block, start = block * plan_.block;
      const std::int64_t stop = std::min(start + plan_.block, end);
      for (doubtful.clear(); first < stop; first = next_doubtful(first + 1, stop)) {
        doubtful.push_back(first);
      }
      refit(doubtful, plan_.middle > 0 ? middles_[block] : Moments(data_.terms(), data_.targets()),
            {std::max<std::int64_t>(start - plan_.middle * plan_.block, 0), start});
    }
  }

 private:
  static constexpr std::ptrdiff_t kStagedStride = ExactReader::kRows + kMaxLanes;

  struct Free {
    void operator()(double* space) const { CacheLineAllocator<double>().deallocate(space, 0); }
  };

  std::int64_t next_doubtful(std::int64_t first, std::int64_t end) const {
    const void* found =
        std::memchr(results_.verdicts + first, static_cast<int>(Verdict::doubtful), end - first);
    return found ? static_cast<const Verdict*>(found) - results_.verdicts : end;
  }

  // Returns how many windows are left in doubt.
  std::int64_t run(void (*kernel)(const Sweep&, Results&), std::int64_t first, std::int64_t end) {
    kernel(sweep_, results_);
    if (first < first_wanted_) results_.reject(first, std::min(end, first_wanted_) - first);
    return std::count(results_.verdicts + next_doubtful(first, end), results_.verdicts + end,
                      Verdict::doubtful);
  }

  // Puts `count` rows into each lane at `position`, lane 0's from row `first` on. Rows outside the
  // data are absent.
  void stage(std::int64_t first, int count, int position) {
    const int variables = data_.variables();
    for (int done = 0; done < count; done += ExactReader::kRows) {
      const int size = std::min(count - done, ExactReader::kRows);
      for (int lane = 0; lane < lanes_; ++lane) {
        const std::int64_t start = first + done + lane * plan_.stretch();
        const std::int64_t begin = std::max<std::int64_t>(start, 0);
        const auto present = static_cast<int>(
            std::clamp<std::int64_t>(std::min(start + size, data_.rows) - begin, 0, size));
        const ExactRows from = present > 0 ? reader_->load(begin, present) : ExactRows{};
        for (int c = 0; c < columns_; ++c) {
          double* const to = staged_ + (c * lanes_ + lane) * kStagedStride;
          if (present < size) std::fill_n(to, size, 0.0);
          if (present == 0) continue;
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
    for (int lane = 0; lane < lanes_ && first_block + lane < std::ssize(middles_); ++lane) {
      const Moments& moments = middles_[first_block + lane];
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

  // Fits the windows that end at `ends`, given the moments of some rows that they all hold. Each
  // half of them shares more rows, so a row is summed once for each halving and not each window.
  void refit(std::span<const std::int64_t> ends, Moments moments, RowRange summed) {
    const RowRange shared{std::max<std::int64_t>(ends.back() + 1 - plan_.window, 0),
                          ends.front() + 1};
    const RowRange more[]{{shared.begin, summed.begin}, {summed.end, shared.end}};
    for (const RowRange& range : more) {
      if (range.begin < range.end) moments.merge(moments_of(data_, range));
    }
    if (ends.size() == 1) {
      return results_.solve(ends[0], std::move(moments), ends[0] >= first_wanted_);
    }
    refit(ends.first(ends.size() / 2), moments, shared);
    refit(ends.subspan(ends.size() / 2), std::move(moments), shared);
  }

  const Data& data_;
  const Plan& plan_;
  const std::vector<Moments>& middles_;
  const std::int64_t first_wanted_;
  Results& results_;
  const WindowKernels& kernels_ = window_kernels();
  const int lanes_ = kernels_.lanes;
  std::optional<ExactReader> reader_;
  int columns_ = 0;  // The weights, the values, and their low words if there are any.
  std::unique_ptr<double, Free> space_;
  double *staged_ = nullptr, *rows_ = nullptr;
  WideArray middle_;
  Sweep sweep_{};
};

}  // namespace

void fit_rolling(const Data& data, std::int64_t window, std::int64_t first_wanted, int threads,
                 Results& results) {
  if (data.rows == 0) return;
  const Plan plan(data, window);
  const auto middles = plan.middle > 0 ? sum_middles(data, plan, threads) : std::vector<Moments>();
  const std::int64_t sweep =
      plan.stretch() * (results.model.suits_lanes() ? window_kernels().lanes : 1);
  const double row_cost = square(data.variables());
  const std::int64_t size =
      sweep * static_cast<std::int64_t>(1 + 50e3 / (row_cost * static_cast<double>(sweep)));
  const std::int64_t tasks = ceil_div(data.rows, size);
  std::vector<std::optional<Roller>> rollers(
      plan_threads(threads, tasks, row_cost * static_cast<double>(data.rows)));
  parallel_for(tasks, std::ssize(rollers), [&](int worker, std::int64_t task) {
    auto& roller = rollers[worker];
    if (!roller) roller.emplace(data, plan, middles, first_wanted, results);
    const std::int64_t end = std::min((task + 1) * size, data.rows);
    for (std::int64_t first = task * size; first < end; first += sweep) {
      roller->fit(first, std::min(first + sweep, end));
    }
  });
}

}  // namespace gramian
