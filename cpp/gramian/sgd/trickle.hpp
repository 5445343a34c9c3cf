// An automatic update that takes a chunk's rows one by one, each as a chunk of its own, on the
// ledger's records where they lie. An entry then costs one visit to memory. The rows are checked
// and copied first, and any that might fail are left to Ledger::prepare.
#pragma once

#include "gramian/sgd/ledger.hpp"

namespace gramian::sgd {

// Records are asked for a row and this many entries ahead, to cover the latency of memory.
constexpr int kEntriesAhead = 80;

// Room for what a row needs of one column.
struct alignas(64) Scratch {
  std::byte bytes[128];
};

// What a row reads and changes, but for its own entries.
struct Flow {
  Record* records;
  double* coef;
  int* common;
  int commons;
  int* columns;  // Room for a row's own and the common ones.
  Scratch* scratch;
  Record* old_records;  // Each entry leaves here what it found.
  double* old_coef;
  double rows, weight, loss;
  double y_mean, y_squares, y_peak;
  Rest rest;
  double ridge, row_ridge, floor;
  float rounding;
};

class Trickle {
 public:
  // Empty if the rows do not suit. Throws for bad ones.
  static std::optional<Trickle> prepare(const Ledger& ledger, const SparseData& data,
                                        const Settings& settings, int threads);
  // As Ledger::apply. Returns the loss, as in an Outcome.
  double apply(Ledger& ledger, const Settings& settings) noexcept;
  // Takes that back, unless the ledger has learnt more since.
  void undo(Ledger& ledger) noexcept;

 private:
  bool copy_rows(const SparseData& data, const Order& order, Wide y_shift);
  bool keeps_scale(const Ledger& ledger) const;
  double mean_loss(const Ledger& ledger, Wide y_shift);

  std::vector<Row> rows_;  // Those that count, in the order of the pass.
  Array<std::int32_t> indices_;
  Vector values_;
  int entries_ = 0, threads_ = 1;
  std::int64_t dropped_ = 0;
  double rounding_ = 0, y_rounding_ = 0;
  std::vector<int> full_;
  Pool pool_;
  Array<int> common_, columns_;
  Array<Scratch> scratch_;
  // For `undo`. The arrays follow `indices_`, and then the common columns.
  Model old_head_{Summary()};
  Array<Record> old_records_;
  Vector old_coef_;
};

struct TrickleKernels {
  // Whether each is zero, or from `least` to `most` in size.
  bool (*all_within)(const double* values, int count, double least, double most);
  // No row holds a column twice. Past its own indices, as many again can be read, and
  // kEntriesAhead + kMaxLanes more.
  void (*take_rows)(const Row* rows, int count, Flow& flow);
};

}  // namespace gramian::sgd

namespace gramian {
GRAMIAN_DISPATCH(sgd::TrickleKernels, trickle_kernels)
}
