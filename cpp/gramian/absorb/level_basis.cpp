#include "gramian/absorb/level_basis.hpp"

#include "gramian/base/wide.hpp"

namespace gramian {

// Modified Gram-Schmidt, in all the levels at once. It runs twice, which leaves the components
// orthogonal to within rounding however far a level's values are from their centre.
LevelBasis::LevelBasis(GroupedCells& cells, const Effect& effect, int index, int first_slope,
                       int counts)
    : effect_(effect), inverse_norms_(zeros(effect.parameters())) {
  const std::int64_t levels = effect.levels;
  for (std::int64_t level = 0; level < levels; ++level) {
    const double* const sums = effect.row(0, level);
    if (sums[counts] > 0) inverse_norms_[level] = 1 / sums[0];
  }
  const auto value = [&](int component, std::int64_t cell) {
    return component == 0 ? 1 : cells.slopes[first_slope + component - 1][cell];
  };
  const auto products = [&](int a, int b) {
    Array<double> sums = zeros(levels);
    cells.for_each([&](auto group, auto cell) {
      sums[cells.code(index, group, cell)] += cells.weight(cell) * value(a, cell) * value(b, cell);
    });
    return sums;
  };
  for (int later = 1; later < effect.components(); ++later) {
    const Array<double> before = products(later, later);
    Array<double>& values = cells.slopes[first_slope + later - 1];
    for (int step = 0; step < 2 * later; ++step) {
      const int earlier = step % later;
      Array<double> shares = products(later, earlier);
      for (std::int64_t level = 0; level < levels; ++level) {
        shares[level] *= inverse_norms_[earlier * levels + level];
        for (int j = 0; j < effect.width; ++j) {
          effect.row(later, level)[j] -= shares[level] * effect.row(earlier, level)[j];
        }
      }
      cells.for_each([&](auto group, auto cell) {
        values[cell] -= shares[cells.code(index, group, cell)] * value(earlier, cell);
      });
      steps_.push_back({later, earlier, std::move(shares)});
    }
    const Array<double> after = products(later, later);
    for (std::int64_t level = 0; level < levels; ++level) {
      const double of_centre = square(effect.centres[later - 1]) * effect.row(0, level)[0];
      const double noise = 1e-22 * before[level] + 1e-31 * std::abs(of_centre);
      if (after[level] > noise) inverse_norms_[later * levels + level] = 1 / after[level];
    }
  }
}

void LevelBasis::restore() const {
  for (auto step = steps_.rbegin(); step != steps_.rend(); ++step) {
    for (std::int64_t level = 0; level < effect_.levels; ++level) {
      for (int j = 0; j < effect_.width; ++j) {
        effect_.row(step->earlier, level)[j] -=
            step->shares[level] * effect_.row(step->later, level)[j];
      }
    }
  }
}

}  // namespace gramian
