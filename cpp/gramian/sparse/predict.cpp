#include "gramian/sparse/predict.hpp"

#include "gramian/input/chunks.hpp"

namespace gramian {

Wide intercept_of(Wide level, WideIn centre, const double* coef, int terms) {
  for (int j = 0; j < terms; ++j) level -= centre[j] * Wide{coef[j]};
  return level;
}

void check_columns(int terms, int of_data) {
  if (terms != of_data) throw std::invalid_argument("the data has other columns than the fit");
}

void evaluate(std::vector<Coefficients> planes, const std::function<Wide(int)>& centre,
              const SparseData& data, double* out, int threads) {
  const int targets = static_cast<int>(planes.size());
  const bool residuals = data.rest.targets() > 0;
  if (residuals && (targets != 1 || data.rest.targets() != 1)) {
    throw std::invalid_argument("the data has other columns than the fit");
  }
  ColumnShifts shifts(full_columns(data), centre, {});
  for (Coefficients& plane : planes) {
    for (const auto& [j, shift] : shifts.columns) {
      plane.intercept += shift * Wide{plane.scale * plane.coef[j]};
    }
  }
  if (residuals) shifts.y = planes[0].intercept;
  const Chunks chunks(data.rest.rows, targets * data.row_cost());
  parallel_for(chunks.count(), chunks.threads(threads), [&](int, std::int64_t chunk) {
    const Range block{chunks.begin(chunk), chunks.end(chunk)};
    std::fill(out + block.begin * targets, out + block.end * targets, kNaN);
    SparseReader reader(data, &shifts, {.duplicates = false});
    reader.for_each_row(block, [&](const SparseRow& row, std::int64_t i) {
      for (int y = 0; y < targets; ++y) {
        const auto& [level, coef, scale] = planes[y];
        prefetch_if_wide(row, data.columns, coef);
        const double rise = scale * dot(row, coef);
        out[i * targets + y] = residuals ? row.y - rise : (rise + level.lo) + level.hi;
      }
    });
  });
}

void evaluate(const Predictor& predictor, const SparseData& data, double* out, int threads) {
  const WideIn centre = predictor.centre.begin();
  const int terms = predictor.slopes.columns();
  check_columns(terms, data.columns);
  std::vector<Coefficients> planes;
  for (int y = 0; y < predictor.slopes.rows(); ++y) {
    const double* coef = predictor.slopes[y];
    planes.push_back({intercept_of(centre[terms + y], centre, coef, terms), coef});
  }
  evaluate(std::move(planes), [=](int j) { return centre[j]; }, data, out, threads);
}

}  // namespace gramian
