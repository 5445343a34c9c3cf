// A threaded pass over the tiles of some data, all shifted by one centre.
#pragma once

#include <memory>

#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian {

class Scan {
 public:
  // `row_cost` is about the nanoseconds that the caller spends on a row, and `chunk_cost` on a
  // chunk's own result. `threads` is the user's limit, or 0.
  Scan(const Data& data, WideIn centre, double row_cost, int threads, double chunk_cost = 2000,
       Precision precision = Precision::fast)
      : data_(data),
        centre_(centre),
        precision_(precision),
        chunks_(data.rows, load_cost(data.variables()) + row_cost, chunk_cost),
        threads_(chunks_.threads(threads)),
        readers_(threads_) {}

  // Calls visit(tile, first_row) for each tile, on any thread and in any order.
  template <class Visit>
  void for_each_tile(Visit visit) const {
    parallel_for(chunks_.count(), threads_, [&](int worker, std::int64_t chunk) {
      reader(worker).for_each_tile(chunks_.begin(chunk), chunks_.end(chunk), visit);
    });
  }

  // Calls merge(compute(reader, begin, end)) for each chunk of rows, merging in row order.
  template <class Compute, class Merge>
  void reduce(Compute compute, Merge merge) const {
    reduce_in_order(
        chunks_.count(), threads_,
        [&](int worker, std::int64_t chunk) {
          return compute(reader(worker), chunks_.begin(chunk), chunks_.end(chunk));
        },
        merge);
  }

 private:
  TileReader& reader(int worker) const {
    auto& mine = readers_[worker];
    if (!mine) {
      mine = std::make_unique<TileReader>(data_, 0, precision_);
      mine->set_shifts(centre_);
    }
    return *mine;
  }

  const Data& data_;
  WideIn centre_;
  Precision precision_;
  Chunks chunks_;
  int threads_;
  mutable std::vector<std::unique_ptr<TileReader>> readers_;
};

}  // namespace gramian
