// The one way in: dtype, stride, masks, weights and powers all end here.
#pragma once

#include <vector>

#include "gramian/base/matrix.hpp"
#include "gramian/input/computed.hpp"
#include "gramian/input/data.hpp"
#include "gramian/input/load.hpp"
#include "gramian/input/prepare.hpp"

namespace gramian {

// A fast tile's values are rounded once or twice; a careful tile's are double-doubles.
enum class Precision { fast, careful };

// Reads tiles of one Data, which must outlive it. One reader serves one thread.
class TileReader {
 public:
  static constexpr int kMaxRows = 512;

  // `capacity` is the most rows in a tile, at most kMaxRows; 0 picks what suits the width.
  explicit TileReader(const Data& data, int capacity = 0, Precision precision = Precision::fast);
  TileReader(const TileReader&) = delete;

  int capacity() const { return capacity_; }
  // The rows in the tile that starts at `first` and may not pass `end`.
  int rows_from(std::int64_t first, std::int64_t end) const {
    return static_cast<int>(std::min<std::int64_t>(capacity_, end - first));
  }

  // What is subtracted from each variable, in the user's units. Zero at first.
  const WideArray& shifts() const { return shifts_; }
  void set_shifts(WideIn shifts);
  // Shifts each variable by a central one of its values in the first usable rows of
  // [begin, end), so that a constant becomes exactly 0. False if no row there is usable.
  bool shift_to_sample(std::int64_t begin, std::int64_t end);

  // Rows [first, first + count), valid until the next load. Throws BadValue.
  // The caller may overwrite any column but column 0.
  Tile& load(std::int64_t first, int count);
  // The same, but the variables are not multiplied by column 0, and in a row where column 0 is
  // zero they are finite and meaningless.
  Tile& load_unweighted(std::int64_t first, int count);
  // Completes load_unweighted.
  Tile& weigh();
  // The same, with each row's weight multiplied by its factor (finite, at least
  // 0). `factors` has room for the padded rows, and is overwritten.
  Tile& weigh(double* factors);

  // A hint, for rows out of order: the load that ends at `end` will be followed by one from `next`.
  void expect_jump(std::int64_t end, std::int64_t next) { jump_ = {end, next}; }

  // Calls visit(tile, first_row) for each tile of [begin, end).
  template <class Visit>
  void for_each_tile(std::int64_t begin, std::int64_t end, Visit visit) {
    for (std::int64_t first = begin; first < end; first += capacity_) {
      visit(load(first, rows_from(first, end)), first);
    }
  }

 private:
  // Columns that are loaded in one go: a single one, neighbours in a C-order array, or packed
  // floats of one type.
  struct Run {
    const Column* columns;
    int width;
    int slot;  // The tile column of the first.
    // Whether a load kernel needs no help with a tile in one segment, but for masks.
    bool direct;
    bool packed;
    // The first column's part of some rows that lie in one segment of each column.
    Segment current{};
  };

  // The computed columns of one load share their reader's tile.
  struct ComputedTile {
    Computed source;
    std::unique_ptr<ComputedColumns::Reader> reader;
    const Tile* tile = nullptr;
  };

  void add_runs(const Column* columns, int count, int slot);
  void seek(Run& run, std::int64_t row);
  bool load_directly(const Run& run, std::int64_t first);
  bool load_run(const Run& run, std::int64_t first);
  bool load_computed(const Run& run, std::int64_t first);
  bool load_segment(const Column& column, const Segment& segment, int slot, int offset);
  void reset_weights();
  [[noreturn]] void report_fault(std::int64_t first) const;

  const Data& data_;
  const LoadKernels& load_ = load_kernels();
  const PrepareKernels& prepare_ = prepare_kernels();
  int capacity_;
  Array<double> storage_;
  Tile tile_;
  std::vector<Run> runs_;
  ComputedTile computed_;
  std::vector<const std::byte*> starts_;  // By tile column: a packed run's current rows.
  WideArray shifts_;
  WideArray stored_shifts_;  // By tile column, in the units of the stored numbers.
  WideArray zeros_;          // As many, for a careful tile: it is shifted after it is loaded.
  std::pair<std::int64_t, std::int64_t> jump_{};
  int ones_ = -1;  // Column 0 is known to hold this many ones and then padding.
};

}  // namespace gramian
