#include "gramian/sgd/pool.hpp"

namespace gramian::sgd {
namespace {

constexpr int kFewest = 16, kMost = 256;

}  // namespace

// Entries are counted from the summary, which in a short run of dense rows finds too few.
Rarity rarity(const Rows& rows, const Summary& seen) {
  const auto count = static_cast<double>(seen.rows);
  return {count, std::min(8.0, count / (rows.source().sparse ? 1.5 : 24))};
}

void Pool::add(const Rows& rows, const Summary& seen) {
  const Rarity rare = rarity(rows, seen);
  if (rare.enough <= 1) return;
  const int stride = ceil_div(rows.terms, kMost);
  for (int begin = 0; begin < rows.terms; begin += stride) {
    const int end = std::min(begin + stride, rows.terms);
    const int j = summary_kernels().first_rare(seen.in(), rare, begin, end);
    if (j < end) peaks.push_back(seen.peak[j]);
  }
  if (peaks.size() > kMost) peaks.erase(peaks.begin(), peaks.end() - kMost);
}

// A high quantile follows the mean square even of heavy-tailed entries, and unlike it is not moved
// by a few columns in other units.
double Pool::floor() const {
  if (peaks.size() < kFewest) return 0;
  std::vector<double> ranked = peaks;
  const auto high = ranked.end() - 1 - std::ssize(ranked) / kFewest;
  std::ranges::nth_element(ranked, high);
  return square(*high) / 2;
}

}  // namespace gramian::sgd
