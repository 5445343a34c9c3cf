#include "gramian/many/windows.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/base/threads.hpp"

namespace gramian {
namespace {

// A longer block spreads the cost of its moments; a shorter one stays in the cache.
int block_for(std::int64_t window, int variables) {
  const std::int64_t longest =
      std::clamp(std::max(16384 / (variables + 1), 16 * variables), 1024, 4096);
  if (window <= longest * 3 / 2) return static_cast<int>(window);  // It then needs no moments.
  return static_cast<int>(window / ceil_div(window, longest));
}

}  // namespace

Windows::Windows(const Data& source, std::int64_t window, std::int64_t first, int threads)
    : data(source),
      length(std::min(window, data.rows)),
      first_wanted(first),
      block(block_for(length, data.variables())),
      middle((expanding() ? blocks() : length / block) - 1),
      middles_(1, Moments(data.terms(), data.targets())) {
  if (middle > 0) sum_middles(threads);
}

// A middle is a suffix of one run of so many blocks, merged with a prefix of the next.
void Windows::sum_middles(int threads) {
  const std::int64_t count = blocks();
  const Moments none = middles_[0];
  std::vector<Moments> each(count - 1);
  const double cost = static_cast<double>(data.rows) * data.variables();
  parallel_for(count - 1, plan_threads(threads, count - 1, cost), [&](int, std::int64_t b) {
    each[b] = moments_of(data, {b * block, (b + 1) * block});
  });
  middles_.resize(count);
  const std::int64_t runs = ceil_div(count, middle);
  const double merging = static_cast<double>(count) * (500 + 3 * square(data.variables()));
  parallel_for(runs, plan_threads(threads, runs, merging), [&](int, std::int64_t run) {
    const std::int64_t start = run * middle, end = std::min(start + middle, count);
    for (std::int64_t b = start; b < end; ++b) {
      checkpoint(20 * none.cross.packed().size());
      middles_[b] = b == start ? none : middles_[b - 1];
      if (b > start) middles_[b].merge(each[b - 1]);
    }
    Moments suffix = none;
    for (std::int64_t b = start + middle - 1; b >= start && start > 0; --b) {
      checkpoint(20 * none.cross.packed().size());
      suffix.merge(each[b - middle]);
      if (b < end) middles_[b].merge(suffix);
    }
  });
}

void Windows::halve(std::span<const std::int64_t> ends, const Visit& visit) const {
  if (ends.empty()) return;
  halve(ends, visit, middle_moments(ends[0] / block), middle_rows(ends[0] / block));
}

void Windows::halve(std::span<const std::int64_t> ends, const Visit& visit, Moments moments,
                    RowRange summed) const {
  const RowRange span{ends.front(), ends.back() + 1}, shared = shared_by(span);
  moments.merge(moments_of(data, shared.around(summed)));
  if (ends.size() == 1) return visit(ends[0], std::move(moments));
  halve(ends.first(ends.size() / 2), visit, moments, shared);
  halve(ends.subspan(ends.size() / 2), visit, std::move(moments), shared);
}

}  // namespace gramian
