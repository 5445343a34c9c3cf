#include "gramian/sgd/sparse_predict.hpp"

namespace gramian::sgd {

void evaluate(std::vector<Plane> planes, const std::function<Wide(int)>& centre,
              const SparseData& data, double* out, int threads) {
  const int targets = static_cast<int>(planes.size());
  const bool residuals = data.rest.targets() > 0;
  if (residuals && (targets != 1 || data.rest.targets() != 1)) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  Shifts shifts(full_columns(data), centre, {});
  for (Plane& plane : planes) {
    for (const auto& [j, shift] : shifts.columns) {
      plane.intercept += shift * Wide{plane.scale * plane.coef[j]};
    }
  }
  if (residuals) shifts.y = planes[0].intercept;
  const Chunks chunks(data.rest.rows, targets * data.row_cost());
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    const Block block{chunks.begin(chunk), chunks.end(chunk)};
    std::fill(out + block.begin * targets, out + block.end * targets, kNaN);
    SparseReader reader(data, &shifts, {.duplicates = false});
    reader.for_each_row(block, [&](const Row& row, std::int64_t i) {
      for (int y = 0; y < targets; ++y) {
        const auto& [level, coef, scale] = planes[y];
        prefetch_if_wide(row, data.columns, coef);
        const double rise = scale * dot(row, coef);
        out[i * targets + y] = residuals ? row.y - rise : (rise + level.lo) + level.hi;
      }
    });
  });
}

}  // namespace gramian::sgd
