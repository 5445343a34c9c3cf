#include "gramian/sgd/pool.hpp"

namespace gramian::sgd {
namespace {

constexpr int kFewest = 16, kMost = 256;

double exceeded_by(double share, Vector values) {
  const auto place =
      values.end() - 1 - static_cast<int>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

Floor Pool::add(const Scales& seen) {
  const double enough = enough_entries(seen.rows);
  const int stride = ceil_div(seen.terms(), kMost);
  for (int j = 0; j < seen.terms() && enough > 1; ++j) {
    if (seen.peak[j] == 0 || seen.entries[j] >= enough) continue;
    peaks.push_back(seen.peak[j]);
    j = round_up(j + 1, stride) - 1;  // One column from each stretch is enough.
  }
  if (peaks.size() > kMost) peaks.erase(peaks.begin(), peaks.end() - kMost);
  if (peaks.size() < kFewest) return {0, enough};
  // A high quantile follows the mean square even of heavy-tailed entries, and unlike it is not
  // moved by a few columns in other units.
  const double high = exceeded_by(1.0 / kFewest, peaks);
  // Entries of one kind do not spread as widely as columns in their own units.
  if (high > 30 * exceeded_by(0.75, peaks)) return {0, enough};
  return {square(high) / 2, enough};
}

}  // namespace gramian::sgd
