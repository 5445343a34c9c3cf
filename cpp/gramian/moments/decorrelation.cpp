#include "gramian/moments/decorrelation.hpp"

#include <map>

#include "gramian/base/interrupt.hpp"

namespace gramian {

double Decorrelation::apply(const Tile& tile) const {
  checkpoint(std::int64_t{4} * tile.rows * std::ssize(parents));
  return decorrelation_kernels().apply(tile, substitutions.data(),
                                       static_cast<int>(substitutions.size()), parents.data());
}

// Each step of a biased sum errs by 2^-106 of its bias. An error under
// 1e-21 of the spread leaves 11 digits of the least residual that the promise covers.
bool Decorrelation::was_exact(const Data& data, const Moments& moments, double largest_row) const {
  for (const Substitution& child : substitutions) {
    const int j = child.variable;
    const double spread = std::sqrt(moments.cross.diagonal(j).hi / moments.weight.hi);
    const double bias = 4 * largest_row * child.reach;
    if (!(0x1p-106 * bias * child.count <= 1e-21 * spread)) return false;
    const Column& column = *data.source(j);
    const bool long_integers = column.native_size() == 8 && column.type != Type::f64;
    if (long_integers && !(largest_row / child.scale < 0x1p53)) return false;
  }
  return true;
}

// Each step puts x = z + P b in the place of z, where the parents P are restored already. For any
// other variable v, v'x = v'z + v'P b; and x'x = z'z + z'P b + x'P b.
Moments Decorrelation::restore(Moments moments) const {
  Symmetric& cross = moments.cross;
  const int count = cross.order();
  const auto whole_row = [&](int i) {
    WideArray row(count);
    for (int j = 0; j < count; ++j) row.set(j, cross(i, j));
    return row;
  };
  std::map<int, WideArray> parent_rows;  // Kept up to date, since half of a row is slow to gather.
  for (const Substitution& child : substitutions) {
    const int own = child.variable;
    Wide mean = moments.mean[own] + Wide{child.level};
    for (const auto& [parent, slope] : parents_of(child))
      mean += moments.mean[parent] * Wide{slope};
    moments.mean.set(own, mean);
    if (child.count == 0) continue;
    WideArray row = whole_row(own);
    for (const auto& [parent, slope] : parents_of(child)) {
      if (!parent_rows.contains(parent)) parent_rows[parent] = whole_row(parent);
      add_scaled(row.begin(), Wide{slope}, parent_rows[parent].begin(), count);
    }
    for (const auto& [parent, slope] : parents_of(child))
      row.set(own, row[own] + row[parent] * Wide{slope});
    for (int j = 0; j < count; ++j) cross.set(own, j, row[j]);
    for (auto& [parent, parent_row] : parent_rows) parent_row.set(own, row[parent]);
    checkpoint(std::int64_t{4} * count * (4 + child.count));
  }
  return moments;
}

}  // namespace gramian
