// Lanes run along the rows, so no width wastes any. A block of columns meets another with all
// their running sums in registers; the lanes are added up once for each tile.
#include "gramian/numeric/products.hpp"

#include "gramian/parallel/interrupt.hpp"
#include "gramian/simd/lane_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// `Height` columns against `Side` earlier ones, or against themselves.
template <int Side, int Height, bool Diagonal>
struct Block {
  static constexpr int kHeight = Height, kWidth = Diagonal ? Height : Side;
  static constexpr bool kDiagonal = Diagonal;
  static constexpr int kPairs = Diagonal ? Height * (Height + 1) / 2 : Height * Side;

  // visit(j, pair) for the partners j of column I.
  template <int I, class Visit>
  GRAMIAN_INLINE static void partners(Visit visit) {
    unrolled<Diagonal ? I + 1 : Side>([&](int j) GRAMIAN_LAMBDA_INLINE {
      visit(j, (Diagonal ? I * (I + 1) / 2 : I * Side) + j);
    });
  }
};

template <class Shape>
GRAMIAN_INLINE void multiply(const double* a, const double* b, std::ptrdiff_t stride, int rows,
                             Batch (&sums)[Shape::kPairs]) {
  unrolled<Shape::kPairs>([&](int k) GRAMIAN_LAMBDA_INLINE { sums[k] = Batch(0.0); });
  for (int row = 0; row < rows; row += kLanes) {
    Batch right[Shape::kWidth];
    unrolled<Shape::kWidth>([&](int j)
                                GRAMIAN_LAMBDA_INLINE { right[j] = load(b + j * stride + row); });
    unrolled<Shape::kHeight>([&](auto i) GRAMIAN_LAMBDA_INLINE {
      const Batch left = Shape::kDiagonal ? right[i] : load(a + i * stride + row);
      Shape::template partners<i>([&](int j, int k) GRAMIAN_LAMBDA_INLINE {
        sums[k] = xsimd::fma(left, right[j], sums[k]);
      });
    });
  }
}

struct Fast {
  // Side^2 sums, Side columns and one more fill the registers.
  static constexpr int kSide = kRegisters == 32 ? 5 : 3;
  static constexpr int kWords = 1;

  static std::ptrdiff_t extra_size(int) { return 0; }
  static void begin(const Tile&, double*) {}

  template <class Shape>
  [[gnu::noinline]] static void add(const Tile& tile, int a, int b, const double*, WideOut total) {
    Batch sums[Shape::kPairs];
    multiply<Shape>(tile.column(a), tile.column(b), tile.stride, tile.padded_rows, sums);
    add_to_totals(sums, total);
  }
};

// By Cauchy-Schwarz no partial sum of products exceeds the product of the two columns' norms.
// A running sum that starts at four times that bound changes by less than a factor of two, so
// each step it takes, new - old, is exact, and a fused multiply-add recovers what the step lost.
// That is four operations a product, where two_product and two_sum take ten.
struct Careful {
  static constexpr int kSide = kRegisters == 32 ? 3 : 2;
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
  GRAMIAN_INLINE static void add(const Tile& tile, int a, int b, const double* notes,
                                 WideOut total) {
    double longest = kShort;
    unrolled<Shape::kHeight + Shape::kWidth>([&](int k) GRAMIAN_LAMBDA_INLINE {
      const int column = k < Shape::kHeight ? a + k : b + k - Shape::kHeight;
      const double length = notes[column * kNotes + 2 * kLanes];
      longest = length > longest ? length : longest;
    });
    if (longest == kShort) return Fast::add<Shape>(tile, a, b, notes, total);
    if (longest == kOneWord) return add_long<Shape, false>(tile, a, b, notes, total);
    add_long<Shape, true>(tile, a, b, notes, total);
  }

  template <bool Lows>
  GRAMIAN_INLINE static void step(WideBatch a, WideBatch b, Batch& sum, Batch& lost) {
    const Batch old = sum;
    Batch error;
    if constexpr (kFusedFma) {
      sum = xsimd::fma(a.hi, b.hi, old);
      error = xsimd::fms(a.hi, b.hi, sum - old);
    } else {
      const WideBatch product = exact_product(a.hi, b.hi);
      sum = old + product.hi;
      error = (product.hi - (sum - old)) + product.lo;
    }
    lost += Lows ? xsimd::fma(a.hi, b.lo, xsimd::fma(a.lo, b.hi, error)) : error;
  }

  template <class Shape, bool Lows>
  [[gnu::noinline]] static void add_long(const Tile& shared, int a, int b, const double* notes,
                                         WideOut total) {
    const Tile tile = shared;
    const auto for_each_bias = [&](int offset, auto visit) GRAMIAN_LAMBDA_INLINE {
      unrolled<Shape::kHeight>([&](auto i) GRAMIAN_LAMBDA_INLINE {
        Shape::template partners<i>([&](int j, int k) GRAMIAN_LAMBDA_INLINE {
          visit(k,
                load(notes + (a + i) * kNotes + offset) * load(notes + (b + j) * kNotes + offset));
        });
      });
    };
    Batch sums[Shape::kPairs], lost[Shape::kPairs];
    for_each_bias(0, [&](int k, Batch bias) GRAMIAN_LAMBDA_INLINE {
      sums[k] = bias;
      lost[k] = Batch(0.0);
    });
    for (int row = 0; row < tile.padded_rows; row += kLanes) {
      WideBatch right[Shape::kWidth];
      unrolled<Shape::kWidth>(
          [&](int j) GRAMIAN_LAMBDA_INLINE { right[j] = load(tile.wide_column(b + j) + row); });
      unrolled<Shape::kHeight>([&](auto i) GRAMIAN_LAMBDA_INLINE {
        const WideBatch left = Shape::kDiagonal ? right[i] : load(tile.wide_column(a + i) + row);
        Shape::template partners<i>([&](int j, int k) GRAMIAN_LAMBDA_INLINE {
          step<Lows>(left, right[j], sums[k], lost[k]);
        });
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
  static constexpr int kGroupBytes = 440 << 10;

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
