// Fits windows of many columns in quadratic time each. A run of neighbouring windows shares all
// but a few rows: the shared ones are factored once, and each window adds its others to that.
#pragma once

#include "gramian/many/pool.hpp"
#include "gramian/many/update_kernels.hpp"

namespace gramian {

// One serves one thread.
class Updater {
 public:
  // Whether it is quicker than solving each window afresh in double-double.
  static bool suits(const ManyModel& model, const Timeline& timeline);
  // Whether it is quicker than doing so in plain doubles, too.
  static bool goes_first(const ManyModel& model, const Timeline& timeline);

  Updater(const Windows& windows, const Pool& pool, ManyResults& results);

  // Fits the windows of one of the pool's blocks, or leaves them doubtful.
  void fit(const Block& block);

 private:
  // Of some rows, in the layout of RunOfWindows::sums.
  struct Sums {
    AlignedVector products, low;  // Plain sums have no low words.
    RowRange range;
    std::int64_t rows;
    double weight;
    int additions;

    bool careful() const { return !low.empty(); }
    WideOut wide() { return {products.data(), careful() ? low.data() : nullptr}; }
  };

  void choose_shifts();
  void adopt(const Moments& moments, RowRange range, Precision precision);
  void extend(Sums& sums, RowRange range);
  void descend(RowRange ends, std::size_t level);
  bool is_run(RowRange ends, const Sums& shared) const;
  bool solve(RowRange ends, Sums& shared);
  void stage_extras(RowRange range, int position, const RunShape& shape, WideOut extras);

  const Windows& windows_;
  const Pool& pool_;
  ManyResults& results_;
  const ManyModel& model_;
  const UpdateKernels& kernels_ = update_kernels();
  const RunShape longest_;
  const std::vector<double> rounding_;
  const Block* block_ = nullptr;
  WideArray shifts_;
  std::vector<Sums> levels_;
  AlignedVector staged_, extras_, weights_, scratch_, sheet_;
  std::int64_t retries_ = 0;             // That the block has left.
  std::vector<std::int64_t> refinable_;  // Windows whose parameters alone are in doubt.
};

}  // namespace gramian
