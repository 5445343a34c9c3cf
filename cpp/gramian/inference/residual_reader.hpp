// Reads tiles of data as a solution sees them: residuals, whitened rows and leverage.
#pragma once

#include <memory>

#include "gramian/inference/kernels.hpp"
#include "gramian/inference/whitening.hpp"
#include "gramian/input/chunks.hpp"
#include "gramian/input/tile_reader.hpp"

namespace gramian {

// values /= roots, where a root of 0 goes with a value of 0.
void divide_by_roots(const Tile& tile, double* values);
// Puts a target's residuals in units of the whitening's sigma.
void scale_residuals(const Whitening& whitening, const Tile& tile, int target, double* residuals);

// A tile with storage of its own, which is allocated at first use.
class TileBuffer {
 public:
  Tile& shaped(const Tile& like, int columns);
  // A tile's rows, each times its factor.
  const Tile& scaled(const Tile& tile, const double* factors);

 private:
  AlignedVector storage_;
  Tile tile_;
};

// One reader serves one thread. What it returns is valid until the next load. If the whitening is
// by level, the last whitened column is the coordinate of each row's own level.
class ResidualReader {
 public:
  // The least 1 - leverage that is told from 0.
  static constexpr double kLeastFreedom = 1e-10;

  // Both must outlive this.
  ResidualReader(const Whitening& whitening, const Data& data);

  // Calls visit(tile, first_row) for each tile of [begin, end), which has only the design's
  // columns.
  template <class Visit>
  void for_each_tile(std::int64_t begin, std::int64_t end, Visit visit) {
    reader_.for_each_tile(begin, end, [&](const Tile& tile, std::int64_t first) {
      take(tile, first);
      visit(design_, first);
    });
  }

  // In units of the whitening's sigma. `weighted` ones are times the root of the weight, and
  // `single` ones too unless the weight is a frequency. `out` has room for the padded rows.
  void weighted_residuals(int target, double* out) const;
  void single_residuals(int target, double* out) const;
  const Tile& whitened();
  const int* levels() const { return levels_; }  // If the whitening is by level.
  // Null unless the data omits dummies.
  const SplitPredictor* split() const { return split_ ? &*split_ : nullptr; }
  // `count` combinations of a tile's columns. Each call overwrites the last one's result.
  const Tile& combine(const Tile& tile, const double* matrix, int count);
  // Where the weight is a frequency, that of one of the row's copies.
  const double* leverage();

 private:
  void take(const Tile& given, std::int64_t first);
  const Tile& recast(const Tile& given);
  const Tile& within_levels();
  void combine_carefully(const WideArray& coefficients, const WideIn* start, double* out) const;

  const Whitening& whitening_;
  const InferenceKernels& kernels_ = inference_kernels();
  TileReader reader_;
  Dummies omitted_;
  std::optional<SplitPredictor> split_;  // If any are omitted.
  std::int64_t first_row_ = 0;
  const Tile* tile_ = nullptr;
  Tile design_;
  TileBuffer recast_, prepared_, white_, rotated_;
  const Tile* whitened_ = nullptr;
  bool has_leverage_ = false;
  alignas(64) double leverage_[TileReader::kMaxRows];
  int levels_[TileReader::kMaxRows];
};

// A threaded pass of ResidualReaders, as Scan is of TileReaders.
class ResidualScan {
 public:
  // Throws std::invalid_argument unless `data` has the whitening's terms, and its targets or none.
  ResidualScan(const Whitening& whitening, const Data& data, double row_cost, int threads,
               double chunk_cost = 2000);

  int threads() const { return threads_; }

  // Calls merge(compute(reader, worker, begin, end)) for each chunk of rows, merging in row order.
  template <class Compute, class Merge>
  void reduce(Compute compute, Merge merge) {
    reduce_in_order(
        chunks_.count(), threads_,
        [&](int worker, std::int64_t chunk) {
          return compute(reader(worker), worker, chunks_.begin(chunk), chunks_.end(chunk));
        },
        merge);
  }

  // Calls visit(reader, tile, first_row) for each tile, on any thread and in any order.
  template <class Visit>
  void for_each_tile(Visit visit) {
    parallel_for(chunks_.count(), threads_, [&](int worker, std::int64_t chunk) {
      ResidualReader& mine = reader(worker);
      mine.for_each_tile(chunks_.begin(chunk), chunks_.end(chunk),
                         [&](const Tile& tile, std::int64_t first) { visit(mine, tile, first); });
    });
  }

 private:
  ResidualReader& reader(int worker);

  const Whitening& whitening_;
  const Data& data_;
  Chunks chunks_;
  int threads_;
  std::vector<std::unique_ptr<ResidualReader>> readers_;
};

// About the nanoseconds that one row takes in a product of two matrices of this width.
inline double product_cost(int width) { return square(width) / 90; }

}  // namespace gramian
