#include "gramian/many/lane_blocks.hpp"

namespace gramian {
namespace {

void gather(const double* __restrict from, const std::int32_t* __restrict places, int count,
            double* __restrict to) {
#pragma GCC unroll 8
  for (int i = 0; i < count; ++i) to[i] = from[places[i]];
}

}  // namespace

void LaneBlocks::stage(std::span<const Block> blocks) {
  std::int64_t most = 0;
  for (const Block& block : blocks) most = std::max(most, block.ends.size() + block.tail.size());
  leaving_.assign(most * lanes_, -1);
  entering_.assign(most * lanes_, -1);
  sweep_ = {};
  for (int lane = 0; lane < std::ssize(blocks); ++lane) schedule(blocks[lane], lane);
  sweep_.fits = entering_.data();
  sweep_.origin = pool_.origin();

  const std::ptrdiff_t stride = ((sweep_.tail + sweep_.steps) | 1) * std::ptrdiff_t{kMaxLanes};
  const std::size_t scratch = lane_scratch_size(results_.model, sweep_.sets());
  const std::size_t sheet = results_.model.figures() * Sweep::kStrip * kMaxLanes;
  space_.resize(std::max(space_.size(), scratch + sheet + pool_.columns() * stride));
  sweep_.scratch = space_.data();
  sweep_.sheet = sweep_.scratch + scratch;
  double* const rows = sweep_.sheet + sheet;
  for (int c = 0; c < pool_.columns(); ++c) {
    double* const column = rows + c * stride;
    gather(pool_.column(c), leaving_.data(), sweep_.tail * lanes_, column);
    gather(pool_.column(c), entering_.data(), sweep_.steps * lanes_, column + sweep_.tail * lanes_);
  }
  sweep_.rows = pool_.as_rows(rows, stride);
  if (std::ranges::any_of(blocks, [](const Block& block) { return block.middle().size() > 0; })) {
    stage_middles(blocks);
  }
  if (windows_.timeline.rule.decays()) stage_decays(blocks);
}

// A window comes a step after the one before, or a step for each row that it loses.
void LaneBlocks::schedule(const Block& block, int lane) {
  const Timeline& timeline = windows_.timeline;
  const auto windows = static_cast<int>(block.ends.size());
  const auto tail = static_cast<int>(block.tail.size());
  const auto first = static_cast<int>(block.ends.begin - pool_.origin());
  const auto oldest = static_cast<int>(block.pooled_tail);
  const int lanes = lanes_;
  std::int32_t *const entering = entering_.data() + lane, *const leaving = leaving_.data() + lane;
  int step = 0, gone = 0;
  int rest = 0;  // The step after which the rows that are not `gone` leave, one by one.
  if (timeline.rule.span == 0) {
    for (int i = 0; i < windows; ++i) entering[i * lanes] = first + i;
    step = windows - 1;
    rest = step - static_cast<int>(timeline.start(block.ends.end - 1) - block.tail.begin);
  } else {
    entering[0] = first;
    for (int i = 1; i < windows; ++i) {
      const auto lost = static_cast<int>(timeline.start(block.ends.begin + i) - block.tail.begin);
      if (lost == gone) ++step;
      while (gone < lost) leaving[step++ * lanes] = oldest + gone++;
      entering[step * lanes] = first + i;
    }
    rest = step;
  }
  while (gone < tail) leaving[rest++ * lanes] = oldest + gone++;
  sweep_.steps = std::max(sweep_.steps, step + 1);
  if (tail > 0) sweep_.tail = std::max(sweep_.tail, rest);
}

// About their means, the middles' sums are their moments.
void LaneBlocks::stage_middles(std::span<const Block> blocks) {
  const int variables = results_.model.variables(), sums = sum_count(variables);
  middles_ = WideArray((sums + variables + 1) * lanes_);
  for (int lane = 0; lane < std::ssize(blocks); ++lane) {
    const Summary& middle = windows_.middle(blocks[lane]);
    const Moments& moments = middle.moments;
    const auto put = [&](int k, Wide value) { middles_.set(k * lanes_ + lane, value); };
    put(0, moments.weight);
    put(sums - 1, {static_cast<double>(moments.rows)});
    put(sums + variables, {middle.count});
    for (int i = 0; i < variables; ++i) {
      put(sums + i, moments.mean[i]);
      for (int j = 0; j <= i; ++j) put(triangle(i + 1) + 1 + j, moments.cross(i, j));
    }
  }
  sweep_.middle = middles_.begin();
}

void LaneBlocks::stage_decays(std::span<const Block> blocks) {
  const Timeline& timeline = windows_.timeline;
  decays_.assign(sweep_.steps * lanes_, 1.0);
  std::uint64_t known_age = 0;  // Times are mostly evenly spaced, and an exponential is slow.
  double decay = 1;
  for (int lane = 0; lane < std::ssize(blocks); ++lane) {
    const Block& block = blocks[lane];
    for (auto i = std::max(block.ends.begin, block.tail.begin + 1); i < block.ends.end; ++i) {
      const std::uint64_t age = timeline.age(i - 1, i);
      if (std::exchange(known_age, age) != age) decay = timeline.discount(age);
      decays_[(i - block.ends.begin) * lanes_ + lane] = decay;
    }
  }
  sweep_.decays = decays_.data();
}

int LaneBlocks::sweep_carefully() {
  doubtful_.assign(sweep_.steps, false);
  for (int step = 0; step < sweep_.steps; ++step) {
    for (std::int32_t& fit : std::span(entering_).subspan(step * lanes_, lanes_)) {
      if (fit >= 0 && results_.status(sweep_.origin + fit) != FitStatus::doubtful) fit = -1;
      doubtful_[step] |= fit >= 0;
    }
  }
  sweep_.doubtful = doubtful_.data();
  return kernels_.careful(sweep_, results_);
}

}  // namespace gramian
