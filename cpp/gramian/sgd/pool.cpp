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

double Pool::exceeded_by(double share) const {
  if (peaks.size() < kFewest) return 0;
  std::vector<double> ranked = peaks;
  const auto place = ranked.end() - 1 - static_cast<int>(share * static_cast<double>(peaks.size()));
  std::ranges::nth_element(ranked, place);
  return *place;
}

// Entries of one kind, even heavy-tailed ones, do not spread as widely as columns in their own
// units.
double Pool::floor() const {
  const double top = high();
  return top > 300 * exceeded_by(0.75) ? 0 : square(top) / 2;
}

}  // namespace gramian::sgd
