#include "gramian/sgd/pool.hpp"

namespace gramian::sgd {

void Pool::add(const Summary& seen, bool sparse) {
  const Rarity rare = Rarity::of(static_cast<double>(seen.rows), sparse);
  if (rare.enough <= 1) return;
  const int stride = ceil_div(seen.terms(), kMost);
  for (int begin = 0; begin < seen.terms(); begin += stride) {
    const int end = std::min(begin + stride, seen.terms());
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
