#include "gramian/many/rolling.hpp"

#include <numeric>

#include "gramian/base/threads.hpp"
#include "gramian/many/lacking_levels.hpp"
#include "gramian/many/lane_blocks.hpp"
#include "gramian/many/updates.hpp"

namespace gramian {
namespace {

// One thread's means of fitting blocks, in the ways that model.hpp lists.
class Roller {
 public:
  Roller(const Windows& windows, int lanes, ManyResults& results)
      : windows_(windows), results_(results), lanes_(lanes) {}

  void fit(std::int64_t task) {
    constexpr std::int64_t kLeastPooled = 2048;  // Rows.
    std::vector<Block> all = windows_.blocks(task);
    for (std::span<Block> left = all; !left.empty();) {
      std::size_t count = 0;
      do {
        count = std::min(count + lanes_, left.size());
      } while (count < left.size() && left[count].ends.begin - left[0].ends.begin < kLeastPooled);
      const std::span<Block> pooled = left.first(count);
      pool_.load(pooled);
      // A sweep takes as long as its longest block.
      const auto size = [](const Block& block) { return block.ends.size(); };
      if (!std::ranges::is_sorted(pooled, {}, size)) std::ranges::stable_sort(pooled, {}, size);
      for (std::size_t k = 0; k < count; k += lanes_) {
        fit(pooled.subspan(k, std::min(lanes_, count - k)));
      }
      left = left.subspan(count);
    }
  }

 private:
  // At most a block for each lane.
  void fit(std::span<const Block> blocks) {
    const ManyModel& model = results_.model;
    doubtful_.clear();
    if (updated_first_) {
      update(blocks);
    } else if (!model.suits_lanes()) {
      for (const Block& block : blocks) {
        doubtful_.resize(doubtful_.size() + block.ends.size());
        std::iota(doubtful_.end() - block.ends.size(), doubtful_.end(), block.ends.begin);
      }
    }
    if (model.suits_lanes() && (!updated_first_ || sweep_pays(blocks))) {
      lane_blocks_.stage(blocks);
      review(blocks, lane_blocks_.sweep() > 0);
      if (!updated_first_ && Updater::suits(model, windows_.timeline) && sweep_pays(blocks)) {
        update(blocks);
      }
      if (sweep_pays(blocks)) review(blocks, lane_blocks_.sweep_carefully() > 0);
    }
    refit(blocks);
  }

  void update(std::span<const Block> blocks) {
    if (!updater_) updater_.emplace(windows_, pool_, results_);
    for (const Block& block : blocks) updater_->fit(block);
    review(blocks, true);
  }

  // Rejects the windows that are not wanted, and lists those in doubt, if there may be any.
  void review(std::span<const Block> blocks, bool any_doubtful) {
    doubtful_.clear();
    for (const Block& block : blocks) {
      for (auto end = block.ends.begin; end < block.first_wanted; ++end) results_.reject(end);
      if (!any_doubtful) continue;
      results_.list(FitStatus::doubtful, block.first_wanted, block.ends.end, doubtful_);
    }
  }

  // Whether a sweep is quicker than refitting the doubtful windows.
  bool sweep_pays(std::span<const Block> blocks) const {
    // A refit costs as much as a careful sweep spends on so many windows.
    const double ratio = 3 + 8000 / (36.0 + square(results_.model.variables()));
    return (static_cast<double>(doubtful_.size()) - 1) * ratio >
           static_cast<double>(blocks.back().ends.size() * lanes_);
  }

  void refit(std::span<const Block> blocks) {
    std::ranges::sort(doubtful_);
    for (const Block& block : blocks) {
      const std::span ends(std::ranges::lower_bound(doubtful_, block.ends.begin),
                           std::ranges::lower_bound(doubtful_, block.ends.end));
      windows_.halve(block, ends, [&](std::int64_t end, Summary summary) {
        results_.solve(end, std::move(summary.moments), summary.count, end >= block.first_wanted);
      });
    }
  }

  const Windows& windows_;
  ManyResults& results_;
  const std::size_t lanes_;
  const bool updated_first_ = Updater::goes_first(results_.model, windows_.timeline);
  Pool pool_{windows_};
  LaneBlocks lane_blocks_{windows_, pool_, results_};
  std::optional<Updater> updater_;
  std::vector<std::int64_t> doubtful_;
};

void refit_lacking_levels(const Windows& windows, int workers, ManyResults& results) {
  const LeastLevels least = least_levels(windows.data, windows.timeline, results.categories);
  parallel_for(windows.tasks(), workers, [&](int, std::int64_t task) {
    for (const Block& block : windows.blocks(task)) {
      std::vector<std::int64_t> failed;
      results.list(FitStatus::no_fit, block.first_wanted, block.ends.end, failed);
      windows.halve(block, failed, [&](std::int64_t end, const Summary& summary) {
        solve_lacking(end, summary.moments, summary.count, least, results);
      });
    }
  });
}

}  // namespace

void fit_rolling(const Data& data, const Timeline& timeline, int threads, ManyResults& results) {
  results.order = timeline.order();
  for (std::int64_t left_out = timeline.size(); left_out < data.rows; ++left_out) {
    results.solve(left_out, Moments(), 0);
  }
  if (timeline.size() == 0) return;
  const int lanes = results.model.suits_lanes() ? window_kernels().lanes : 1;
  const Windows windows(data, timeline, lanes, threads);
  const double cost = square(data.variables()) * static_cast<double>(data.rows);
  const int workers = plan_threads(threads, windows.tasks(), cost);
  std::vector<std::optional<Roller>> rollers(workers);
  parallel_for(windows.tasks(), workers, [&](int worker, std::int64_t task) {
    if (!rollers[worker]) rollers[worker].emplace(windows, lanes, results);
    rollers[worker]->fit(task);
  });
  if (!results.categories.empty()) refit_lacking_levels(windows, workers, results);
}

}  // namespace gramian
