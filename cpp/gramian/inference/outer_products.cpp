#include "gramian/inference/outer_products.hpp"

#include "gramian/base/interrupt.hpp"
#include "gramian/inference/window_sums.hpp"

namespace gramian {

Matrix sum_outer_products(std::int64_t count, int length, const WriteVectors& write,
                          const Matrix* rotation, int threads) {
  const bool rotates = rotation != nullptr;
  const int width = rotates ? rotation->rows() : length;
  const int capacity = static_cast<int>(std::min<std::int64_t>(256, round_up(count, kMaxLanes)));
  const Chunks chunks(count, length + (1 + 2 * rotates) * product_cost(width),
                      2000 + 4 * square(width));
  const auto sum = [&](int, std::int64_t chunk) {
    WindowSummer summer(width, 0);
    TileBuffer given, rotated;
    for (std::int64_t first = chunks.begin(chunk); first < chunks.end(chunk); first += capacity) {
      const int rows =
          static_cast<int>(std::min<std::int64_t>(capacity, chunks.end(chunk) - first));
      const Tile shape{nullptr, nullptr, capacity + kMaxLanes, 0, rows, round_up(rows, kMaxLanes),
                       {}};
      const Tile& tile = given.shaped(shape, length);
      std::fill_n(tile.values, tile.stride * length, 0.0);
      write(first, tile);
      const Tile& scores = rotates ? rotated.shaped(shape, width) : tile;
      if (rotates) combine_kernels().transform(tile, (*rotation)[0], scores);
      summer.add_tile(scores);
      checkpoint(std::int64_t{8} * rows * length);
    }
    return summer.finish();
  };
  if (chunks.count() == 1) return sum(0, 0).products;
  WindowSummer total(width, 0);
  reduce_in_order(chunks.count(), chunks.threads(threads), sum,
                  [&](const WindowSums& part) { total.add_sums(part); });
  return total.finish().products;
}

Matrix sum_outer_products(const Vectors& vectors, const Matrix* rotation, int threads) {
  const auto write = [&](std::int64_t first, const Tile& tile) {
    for (int i = 0; i < tile.rows; ++i) {
      for (int j = 0; j < vectors.length; ++j) tile.column(j)[i] = vectors[first + i][j];
    }
  };
  return sum_outer_products(vectors.count, vectors.length, write, rotation, threads);
}

}  // namespace gramian
