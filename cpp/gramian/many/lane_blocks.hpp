// Lays out a block of windows in each SIMD lane, as a Sweep takes them.
#pragma once

#include "gramian/many/pool.hpp"

namespace gramian {

// One serves one thread.
class LaneBlocks {
 public:
  LaneBlocks(const Windows& windows, const Pool& pool, ManyResults& results)
      : windows_(windows), pool_(pool), results_(results) {}

  // Some of the pool's blocks, no more than there are lanes.
  void stage(std::span<const Block> blocks);
  // These fit the staged windows, or those of them that are in doubt, and return how many still
  // are.
  int sweep() { return kernels_.fast(sweep_, results_); }
  int sweep_carefully();

 private:
  void schedule(const Block& block, int lane);
  void stage_middles(std::span<const Block> blocks);
  void stage_decays(std::span<const Block> blocks);

  const Windows& windows_;
  const Pool& pool_;
  ManyResults& results_;
  const WindowKernels& kernels_ = window_kernels();
  const int lanes_ = kernels_.lanes;
  // For each step and lane, the place in the pool of the row that leaves after it or enters at it.
  std::vector<std::int32_t> leaving_, entering_;
  Array<double> space_, decays_;
  Array<std::uint8_t> doubtful_;
  WideArray middles_;
  Sweep sweep_{};
};

}  // namespace gramian
