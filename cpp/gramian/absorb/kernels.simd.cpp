#include "gramian/absorb/kernels.hpp"

#include "gramian/base/transpose.hpp"
#include "gramian/input/element.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// visit(k, column k) for the kLanes columns of a square block whose rows are `stride` apart.
template <class Visit>
GRAMIAN_INLINE void for_each_of_block(const double* from, std::ptrdiff_t stride, Visit visit) {
  unrolled<kLanes / kWidestBlock>([&](int part) GRAMIAN_LAMBDA_INLINE {
    Batch columns[kWidestBlock];
    transpose<double>(reinterpret_cast<const std::byte*>(from + part * kWidestBlock),
                      stride * sizeof(double), columns);
    unrolled<kWidestBlock>(
        [&](int k) GRAMIAN_LAMBDA_INLINE { visit(part * kWidestBlock + k, columns[k]); });
  });
}

void weigh_rows(const Tile& tile, const double* weights, int width, double* rows, double* squares) {
  constexpr int kStep = 256;
  alignas(64) double weighted[kLanes][kStep + kMaxLanes];
  for (int begin = 0; begin < tile.padded_rows; begin += kStep) {
    const int count = tile.padded_rows - begin < kStep ? tile.padded_rows - begin : kStep;
    for (int first = 0; first < width; first += kLanes) {
      for (int k = 0, j = first; k < kLanes; ++k, ++j) {
        const bool is_variable = j > 0 && j < tile.columns;
        Batch total(0.0);
        for (int i = 0; i < count; i += kLanes) {
          const Batch value = is_variable ? load(tile.column(j) + begin + i) : Batch(j == 0);
          const Batch product = value * load(weights + begin + i);
          store(weighted[k] + i, product);
          total = xsimd::fma(product, value, total);
        }
        squares[j] += xsimd::reduce_add(total);
      }
      for (int i = 0; i < count; i += kLanes) {
        for_each_of_block(weighted[0] + i, kStep + kMaxLanes,
                          [&](int k, Batch row) GRAMIAN_LAMBDA_INLINE {
                            store(rows + (begin + i + k) * width + first, row);
                          });
      }
    }
  }
}

GRAMIAN_INLINE Batch multiplier(const Component& component, std::int64_t row) {
  return Batch(component.values ? component.values[row] - component.centre : 1.0);
}

void scatter(const Component& component, int count, int width, const double* rows) {
  const Component to = component;
  for (int j = 0; j < width; j += kLanes) {
    for (int i = 0; i < count; ++i) {
      if (to.codes[i] < 0) continue;
      double* const sum = to.table + std::ptrdiff_t{to.codes[i]} * width + j;
      store(sum, xsimd::fma(multiplier(to, i), load(rows + i * width + j), load(sum)));
    }
  }
}

void subtract(const Component* components, int count, int width, const Tile& shared, double* rows) {
  const Tile tile = shared;
  for (int first = 0; first < tile.columns; first += kLanes) {
    for (int c = 0; c < count; ++c) {
      const Component from = components[c];
      for (int i = 0; i < tile.rows; ++i) {
        const std::ptrdiff_t code = from.codes[i];
        const Batch effect = code < 0 ? Batch(kNaN) : load(from.table + code * width + first);
        double* const row = rows + i * kLanes;
        store(row, c == 0 ? effect : xsimd::fma(multiplier(from, i), effect, load(row)));
      }
    }
    for (int i = 0; i < tile.rows; i += kLanes) {
      for_each_of_block(rows + i * kLanes, kLanes, [&](int k, Batch effects) GRAMIAN_LAMBDA_INLINE {
        if (first + k == 0 || first + k >= tile.columns) return;
        double* const values = tile.column(first + k) + i;
        store(values, load(values) - effects);
      });
    }
  }
}

// `Others` is the number of other effects, if no effect has a slope; or 0, for any system. All the
// pointers to rows have been moved to the lanes that this call serves.
template <int Others, bool Weighted>
void eliminate_lanes(const Elimination& shared, std::int32_t begin, std::int32_t end, int lane,
                     const double* in, double* out, double* effects) {
  const Elimination system = shared;
  const int mains = Others ? 1 : system.main_count, others = Others ? Others : system.other_count;
  const std::int32_t* codes[Others + 1];
  std::int64_t firsts[Others + 1];
  for (int c = 0; c < Others; ++c) codes[c] = system.others[c].codes, firsts[c] = system.firsts[c];
  const auto place = [&](int c, std::int64_t cell) GRAMIAN_LAMBDA_INLINE {
    return kMaxLanes *
           (Others ? firsts[c] + codes[c][cell] : system.firsts[c] + system.others[c].codes[cell]);
  };
  const auto times =
      [&](const Component& component, std::int64_t cell, Batch value)
          GRAMIAN_LAMBDA_INLINE { return Others ? value : multiplier(component, cell) * value; };
  const auto weighed = [&](std::int64_t cell, Batch value) GRAMIAN_LAMBDA_INLINE {
    return Weighted && system.weights ? system.weights[cell] * value : value;
  };
  const auto of_others = [&](std::int64_t cell) GRAMIAN_LAMBDA_INLINE {
    Batch sum = Others ? load(in + place(0, cell)) : Batch(0.0);
    for (int c = Others ? 1 : 0; c < others; ++c) {
      sum += times(system.others[c], cell, load(in + place(c, cell)));
    }
    return sum;
  };

  for (std::int64_t level = begin; level < end; ++level) {
    const std::int64_t first = system.starts[level], last = system.starts[level + 1];
    Batch main[Others ? 1 : kMostComponents];
    for (int m = 0; m < mains; ++m) {
      Batch sum(0.0);
      for (std::int64_t cell = first; cell < last; ++cell) {
        sum += times(system.main[m], cell, weighed(cell, of_others(cell)));
      }
      const std::int64_t parameter = std::int64_t{m} * system.levels + level;
      const Batch own =
          effects ? load(system.main[m].table + level * system.width + lane) : Batch(0.0);
      main[m] = (own - sum) * system.inverse_norms[parameter];
      if (effects) store(effects + parameter * kMaxLanes, main[m]);
    }
    for (std::int64_t cell = first; cell < last; ++cell) {
      Batch fitted = of_others(cell);
      for (int m = 0; m < mains; ++m) fitted += times(system.main[m], cell, main[m]);
      fitted = weighed(cell, fitted);
      for (int c = 0; c < others; ++c) {
        double* const sum = out + place(c, cell);
        store(sum, load(sum) + times(system.others[c], cell, fitted));
      }
    }
  }
}

void eliminate(const Elimination& system, std::int32_t begin, std::int32_t end, const double* in,
               double* out, double* effects) {
  bool has_slopes = system.main_count > 1;
  for (int c = 0; c < system.other_count; ++c) has_slopes |= system.others[c].values != nullptr;
  auto run = eliminate_lanes<0, true>;
  if (!has_slopes && system.other_count == 1) {
    run = system.weights ? eliminate_lanes<1, true> : eliminate_lanes<1, false>;
  } else if (!has_slopes && system.other_count == 2) {
    run = system.weights ? eliminate_lanes<2, true> : eliminate_lanes<2, false>;
  }
  for (int lane = 0; lane < kMaxLanes; lane += kLanes) {
    run(system, begin, end, lane, in + lane, out + lane, effects ? effects + lane : nullptr);
  }
}

}  // namespace

extern const AbsorbKernels absorb_kernels{weigh_rows, scatter, subtract, eliminate};

}  // namespace gramian::GRAMIAN_TARGET
