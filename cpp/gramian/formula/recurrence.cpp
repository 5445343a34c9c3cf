#include "gramian/formula/recurrence.hpp"

#include <numeric>

#include "gramian/input/chunks.hpp"
#include "gramian/numeric/wide.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian {
namespace {

constexpr int kBlock = 256;  // A block's arrays stay in the first cache.
constexpr int kLanes = 8;    // Separate sums, so that additions need not wait for each other.
using Block = std::array<double, kBlock>;

// Takes `latest` from P[0] to the last polynomial, and calls visit(k) after step k.
template <class Visit>
void recur(const double* x, int rows, std::span<const Step> steps, Block& latest, Visit visit) {
  Block earlier{};
  for (int k = 0; const auto [centre, ratio] : steps) {
    for (int i = 0; i < rows; ++i) {
      const double next = (x[i] - centre) * latest[i] - ratio * earlier[i];
      earlier[i] = latest[i];
      latest[i] = next;
    }
    visit(k++);
  }
  checkpoint(rows * std::ssize(steps));
}

std::array<double, 2> block_sums(std::span<const double> x, std::span<const Step> steps) {
  // Rows that are absent or not finite start from 0, and so add nothing.
  Block values{}, latest{};
  for (std::size_t i = 0; i < x.size(); ++i) {
    const bool finite = x[i] - x[i] == 0;
    values[i] = finite ? x[i] : 0;
    latest[i] = finite ? 1 : 0;
  }
  recur(values.data(), kBlock, steps, latest, [](int) {});
  const double mean = steps[0].centre;
  std::array<double, kLanes> norms{}, moments{};
  for (int i = 0; i < kBlock; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) {
      const double squared = latest[i + lane] * latest[i + lane];
      norms[lane] += squared;
      moments[lane] += squared * (values[i + lane] - mean);
    }
  }
  return {std::reduce(norms.begin(), norms.end()), std::reduce(moments.begin(), moments.end())};
}

}  // namespace

std::array<double, 2> recurrence_sums(std::span<const double> x, std::span<const Step> steps,
                                      int threads) {
  const Chunks chunks(std::ssize(x), 0.6 + 0.3 * static_cast<double>(steps.size()));
  using Sums = std::array<Wide, 2>;
  Sums total{};
  reduce_in_order(
      chunks.count(), chunks.threads(threads),
      [&](int, std::int64_t chunk) {
        Sums sums{};
        for (auto first = chunks.begin(chunk); first < chunks.end(chunk); first += kBlock) {
          const auto rows = std::min<std::int64_t>(kBlock, chunks.end(chunk) - first);
          const auto block = block_sums(x.subspan(first, rows), steps);
          for (int j : {0, 1}) sums[j] += Wide{block[j]};
        }
        return sums;
      },
      [&](const Sums& sums) {
        for (int j : {0, 1}) total[j] += sums[j];
      });
  return {total[0].hi, total[1].hi};
}

void recurrence_basis(std::span<const double> x, std::span<const Step> steps, const double* norms,
                      double* out) {
  for (std::size_t first = 0; first < x.size(); first += kBlock) {
    const int rows = static_cast<int>(std::min<std::size_t>(kBlock, x.size() - first));
    Block latest;
    latest.fill(1);
    recur(&x[first], rows, steps, latest, [&](int k) {
      double* const column = out + k * x.size() + first;
      const double scale = 1 / norms[k];
      for (int i = 0; i < rows; ++i) column[i] = latest[i] * scale;
    });
  }
}

}  // namespace gramian
