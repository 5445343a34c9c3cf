#include "gramian/moments/refine.hpp"

#include "gramian/input/scan.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

// Below this fraction of a term's sum of squares, the errors in its residuals' products are no
// larger than the careful kernel's.
constexpr double kNegligible = 1e-29;

// For each explained variable, the sums of its residuals' products with the tile's columns.
using Products = std::vector<WideArray>;

bool terms_vanish(const Moments& moments, std::span<const Explained> explained,
                  const Products& sums) {
  for (std::size_t k = 0; k < explained.size(); ++k) {
    const int j = explained[k].variable;
    if (j < moments.terms && !(sums[k][1 + j].hi <= kNegligible * moments.cross(j, j).hi))
      return false;
  }
  return true;
}

// The sums are complete only if `terms_vanish`.
Products sum_residuals(const Data& data, std::span<const Explained> explained,
                       const WideArray& shifts, const Moments& moments, int threads) {
  const int terms = data.terms(), count = static_cast<int>(explained.size());
  const Products zeros(count, WideArray(1 + data.variables() + kMaxLanes));
  const RefineKernels& kernels = refine_kernels();
  std::vector<Wide> levels;
  for (const auto& [own, slopes] : explained) {
    Wide& level = levels.emplace_back(moments.mean[own] - shifts[own]);
    for (int j = 0; j < terms; ++j) level -= Wide{slopes[j]} * (moments.mean[j] - shifts[j]);
  }
  const auto sum = [&](TileReader& reader, std::int64_t first, std::int64_t end) {
    Products sums = zeros;
    for (; first < end && terms_vanish(moments, explained, sums); first += reader.capacity()) {
      const Tile& tile = reader.load(first, reader.rows_from(first, end));
      for (int k = 0; k < count; ++k) {
        const auto& [own, slopes] = explained[k];
        kernels.take_residuals(tile, levels[k], terms, slopes.data(), 1 + own);
      }
      for (int k = 0; k < count; ++k)
        kernels.add_products(tile, 1 + explained[k].variable, sums[k].begin());
    }
    return sums;
  };
  Products totals = zeros;
  Scan(data, shifts.begin(), 0.3 * (1 + terms) * (1 + count), threads, 2000, Precision::careful)
      .reduce(sum, [&](const Products& sums) {
        for (int k = 0; k < count; ++k)
          add_scaled(totals[k].begin(), Wide{1}, sums[k].begin(), sums[k].size());
      });
  return totals;
}

// Puts y = r + X b in the place of r. For any other z, z'y = z'r + z'X b; and
// y'y = r'r + 2 r'X b + b'X'X b. X'X keeps its error, which cancels in the residuals.
void add_explained_part(const Explained& y, Symmetric& cross) {
  WideArray b(cross.order());
  std::ranges::copy(y.slopes, b.begin().hi);
  const WideArray products = cross.times(b);
  const int own = y.variable;
  for (int z = 0; z < cross.order(); ++z) cross.set(own, z, cross(own, z) + products[z]);
  cross.set(own, own, cross(own, own) + products[own] + dot(b.begin(), products.begin(), b.size()));
  checkpoint(20 * b.size() * b.size());
}

}  // namespace

bool refine(const Data& data, std::span<const Explained> explained, const WideArray& shifts,
            int threads, Moments& moments) {
  const Products sums = sum_residuals(data, explained, shifts, moments, threads);
  if (!terms_vanish(moments, explained, sums)) return false;
  std::vector<Wide> totals;  // Of the tile's columns.
  for (int z = 0; z < moments.variables(); ++z)
    totals.push_back((moments.mean[z] - shifts[z]) * moments.weight);
  for (std::size_t k = 0; k < explained.size(); ++k) totals[explained[k].variable] = sums[k][0];
  for (std::size_t k = 0; k < explained.size(); ++k) {
    const int own = explained[k].variable;
    const Wide mean = totals[own] / moments.weight;
    moments.mean.set(own, moments.mean[own] + mean);
    for (int z = 0; z < moments.variables(); ++z)
      moments.cross.set(own, z, sums[k][1 + z] - mean * totals[z]);
  }
  for (const Explained& variable : explained) add_explained_part(variable, moments.cross);
  moments.careful = true;
  return true;
}

}  // namespace gramian
