// Lanes run along the rows, so no width wastes any. A block of columns meets another with all
// their running sums in registers; the lanes are added up once for each tile.
#include "gramian/linalg/products.hpp"

#include "gramian/base/biased_sum.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/base/lane_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Height` columns against `Side` earlier ones, or against themselves. The pairs are numbered row
// by row, and a Block stands for `Count` of them from `First` on.
template <int Side, int Height, bool Diagonal, int First = 0,
          int Count = Diagonal ? Height * (Height + 1) / 2 : Height * Side>
struct Block {
  static constexpr int kPairs = Count;

  static constexpr int row_start(int i) { return Diagonal ? i * (i + 1) / 2 : i * Side; }
  static constexpr int row_of(int pair) {
    int i = 0;
    while (row_start(i + 1) <= pair) ++i;
    return i;
  }

  // visit(k, i, j) for each pair k, of the columns a + i and b + j.
  template <class Visit>
  GRAMIAN_INLINE static void for_each_pair(Visit visit) {
    unrolled<Count>([&](auto k) GRAMIAN_LAMBDA_INLINE {
      constexpr int i = row_of(First + k);
      visit(k, i, First + k - row_start(i));
    });
  }

  // visit(part, its first pair) for parts of at most `Most` pairs.
  template <int Most, class Visit>
  GRAMIAN_INLINE static void for_each_part(Visit visit) {
    unrolled<(Count + Most - 1) / Most>([&](auto part) GRAMIAN_LAMBDA_INLINE {
      constexpr int kDone = part * Most, kSize = Count - kDone < Most ? Count - kDone : Most;
      visit(Block<Side, Height, Diagonal, First + kDone, kSize>{}, kDone);
    });
  }

  // On the diagonal a is b. Saying so lets the compiler load each column once.
  GRAMIAN_INLINE static int partner(int a, int b) { return Diagonal ? a : b; }
};

struct Fast {
  // Side^2 sums, Side columns and one more fill the registers.
  static constexpr int kSide = kRegisters == 32 ? 5 : 3;
  static constexpr int kWords = 1;

  static std::ptrdiff_t extra_size(int) { return 0; }
  static void begin(const Tile&, double*) {}

  template <class Shape>
  [[gnu::noinline]] static void add(const Tile& tile, int a, int b, const double*, WideOut total) {
    Batch sums[Shape::kPairs];
    unrolled<Shape::kPairs>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
    const double *const left = tile.column(a), *const right = tile.column(Shape::partner(a, b));
    const std::ptrdiff_t stride = tile.stride, rows = tile.padded_rows;
    for (std::ptrdiff_t row = 0; row < rows; row += kLanes) {
      Shape::for_each_pair([&](int k, int i, int j) GRAMIAN_LAMBDA_INLINE {
        sums[k] =
            xsimd::fma(load(left + i * stride + row), load(right + j * stride + row), sums[k]);
      });
    }
    add_to_totals(sums, total);
  }
};

// Biased sums. By Cauchy-Schwarz no partial sum exceeds the product of the two columns' norms.
struct Careful {
  static constexpr int kSide = 4;
  // The pairs whose running sums fill half of the registers: a plain sum takes one, a biased two.
  static constexpr int kPlainPairs = kRegisters / 2, kBiasedPairs = kRegisters / 4;
  static constexpr int kWords = 2;

  // How many words a column's values take in this tile. Short ones, such as counts and dummies, are
  // multiples of 2^-25 of their norm, so that plain sums of their products are exact.
  static constexpr double kShort = 0, kOneWord = 1, kTwoWords = 2;
  // For each column: twice the norm of each lane, twice the norm of the whole, and that length.
  static constexpr int kNotes = 3 * kLanes;
  static std::ptrdiff_t extra_size(int columns) { return std::ptrdiff_t{columns} * kNotes; }

  static void begin(const Tile& tile, double* notes) {
    for (int j = 0; j < tile.columns; ++j, notes += kNotes) {
      // Two sums, since each step waits for the one before.
      Batch squares(0.0), others(0.0), lows(0.0);
      for (int row = 0; row < tile.padded_rows; row += kLanes) {
        const WideBatch value = load(tile.wide_column(j) + row);
        const Batch next = xsimd::fma(value.hi, value.hi, others);
        others = squares;
        squares = next;
        lows += xsimd::abs(value.lo);
      }
      squares += others;
      const double norm = __builtin_sqrt(xsimd::reduce_add(squares));
      double length = xsimd::any(lows != 0.0) ? kTwoWords : kShort;
      const Batch grid(0x1p29 * norm);
      for (int row = 0; row < tile.padded_rows && length == kShort; row += kLanes) {
        const Batch value = load(tile.column(j) + row);
        if (xsimd::any((value + grid) - grid != value)) length = kOneWord;
      }
      store(notes, 2.0 * xsimd::sqrt(squares));
      store(notes + kLanes, Batch(2 * norm));
      notes[2 * kLanes] = length;
    }
  }

  template <class Shape>
  GRAMIAN_INLINE static double longest(int a, int b, const double* notes) {
    double most = kShort;
    Shape::for_each_pair([&](int, int i, int j) GRAMIAN_LAMBDA_INLINE {
      for (const int column : {a + i, b + j}) {
        const double length = notes[column * kNotes + 2 * kLanes];
        most = length > most ? length : most;
      }
    });
    return most;
  }

  template <class Shape>
  GRAMIAN_INLINE static void add(const Tile& tile, int a, int b, const double* notes,
                                 WideOut total) {
    Shape::template for_each_part<kPlainPairs>(
        [&]<class Part>(Part, int first) GRAMIAN_LAMBDA_INLINE {
          const double length = longest<Part>(a, b, notes);
          if (length == kShort) return Fast::add<Part>(tile, a, b, notes, total + first);
          Part::template for_each_part<kBiasedPairs>([&]<class Half>(
                                                         Half, int done) GRAMIAN_LAMBDA_INLINE {
            const auto kernel = length == kOneWord ? add_long<Half, false> : add_long<Half, true>;
            kernel(tile, a, b, notes, total + first + done);
          });
        });
  }

  template <class Shape, bool Lows>
  [[gnu::noinline]] static void add_long(const Tile& shared, int a, int b, const double* notes,
                                         WideOut total) {
    const Tile tile = shared;
    const auto for_each_bias = [&](int offset, auto visit) GRAMIAN_LAMBDA_INLINE {
      Shape::for_each_pair([&](int k, int i, int j) GRAMIAN_LAMBDA_INLINE {
        visit(k, load(notes + (a + i) * kNotes + offset) * load(notes + (b + j) * kNotes + offset));
      });
    };
    Batch sums[Shape::kPairs], lost[Shape::kPairs];
    for_each_bias(0, [&](int k, Batch bias) GRAMIAN_LAMBDA_INLINE {
      sums[k] = bias;
      lost[k] = Batch(0.0);
    });
    for (int row = 0; row < tile.padded_rows; row += kLanes) {
      Shape::for_each_pair([&](int k, int i, int j) GRAMIAN_LAMBDA_INLINE {
        const WideBatch x = load(tile.wide_column(a + i) + row);
        const WideBatch y = load(tile.wide_column(Shape::partner(a, b) + j) + row);
        const Batch error = add_to_biased(x.hi, y.hi, sums[k]);
        lost[k] += Lows ? xsimd::fma(x.hi, y.lo, xsimd::fma(x.lo, y.hi, error)) : error;
      });
    }
    for_each_bias(0, [&](int k, Batch bias) GRAMIAN_LAMBDA_INLINE { sums[k] -= bias; });
    // Rounded to one grid, the lanes add up exactly.
    for_each_bias(kLanes, [&](int k, Batch bias) GRAMIAN_LAMBDA_INLINE {
      const Batch on_grid = (sums[k] + bias) - bias;
      lost[k] += sums[k] - on_grid;
      sums[k] = on_grid;
    });
    unrolled<pad(Shape::kPairs) / kLanes>([&](auto group) GRAMIAN_LAMBDA_INLINE {
      constexpr int kFirst = group * kLanes;
      const WideBatch sum = exact_sum(add_lanes<kFirst>(sums), add_lanes<kFirst>(lost));
      store(total + kFirst, load(total + kFirst) + sum);
    });
  }
};

// Walks the lower triangle of blocks. The scratch space holds each block's high words and low
// words, and then what the method itself needs.
template <class Method>
struct Triangle {
  static constexpr int kSide = Method::kSide, kSlot = pad(kSide * kSide);
  // A group of blocks of this size stays in the second-level cache while the others pass it.
  static constexpr int kGroupBytes = 220 << 10;

  static int blocks(int columns) { return (columns + kSide - 1) / kSide; }

  // The blocks are packed as the entries are.
  struct Grid {
    Packing packing;
    explicit Grid(Packing entries)
        : packing{entries.leading / kSide + (entries.leading % kSide > 0)} {}
    std::ptrdiff_t offset(int i, int j) const {
      return (packing.offset(i) + packing.before(j)) * 2 * kSlot;
    }
  };

  static std::ptrdiff_t scratch_size(int columns, Packing packing) {
    return Grid(packing).offset(blocks(columns), 0) + Method::extra_size(columns);
  }

  static void add(const Tile& tile, Packing packing, double* sums) {
    const Grid grid(packing);
    const int count = blocks(tile.columns), leading = grid.packing.before(count);
    double* const extra = sums + grid.offset(count, 0);
    Method::begin(tile, extra);
    const int group = 1 + kGroupBytes / (kSide * Method::kWords * 8 * (tile.padded_rows + 1));
    const auto run = [&]<class Shape>(Shape, int i, int j) {
      double* const total = sums + grid.offset(i, j);
      Method::template add<Shape>(tile, i * kSide, j * kSide, extra, {total, total + kSlot});
    };
    for (int first = 0, end = 0; end < count; first = end) {
      end = first + group < leading ? first + group : count;
      for (int i = first; i < count; ++i) {
        const int height = tile.columns - i * kSide, before = grid.packing.before(i);
        with_constant<kSide>(height < kSide ? height : kSide, [&](auto h) {
          for (int j = first; j < end && j < before; ++j) run(Block<kSide, h, false>{}, i, j);
          if (i < end) run(Block<kSide, h, true>{}, i, i);
        });
      }
      if (count > group) checkpoint(std::int64_t{group} * count * tile.rows);
    }
  }

  static void read_row(const double* sums, Packing packing, int row, WideOut out) {
    const Grid grid(packing);
    const int block = row / kSide, i = row % kSide, before = packing.before(row);
    const auto start = [&](int j) {
      return sums + grid.offset(block, j) + (j < block ? i * kSide : i * (i + 1) / 2);
    };
    const auto total = [](const double* from) { return exact_sum(from[0], from[kSlot]); };
    for (int j = 0; j * kSide < before; ++j) {
      const double* from = start(j);
      for (int k = 0; k < kSide && j * kSide + k < before; ++k)
        out.set(j * kSide + k, total(from + k));
    }
    out.set(before, total(start(block) + i));
  }

  static constexpr ProductKernel kKernel{kLanes, scratch_size, add, read_row};
};

}  // namespace

const ProductKernels product_kernels{Triangle<Fast>::kKernel, Triangle<Careful>::kKernel};

}  // namespace gramian::GRAMIAN_TARGET
