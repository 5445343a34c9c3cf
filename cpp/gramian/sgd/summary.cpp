#include "gramian/sgd/summary.hpp"

#include "gramian/input/data.hpp"

namespace gramian::sgd {

void Survey::operator+=(const Survey& other) {
  tally += other.tally;
  for (std::size_t j = 0; j < sums.size(); ++j) {
    sums[j].sum += other.sums[j].sum;
    sums[j].squares += other.sums[j].squares;
    sums[j].peak = std::max(sums[j].peak, other.sums[j].peak);
  }
}

Summary::Summary(const Survey& survey, WideArray shifts, Vector rounding)
    : rows(survey.tally.rows),
      dropped(survey.tally.dropped),
      weight(survey.tally.weight),
      mean(std::move(shifts)),
      squares(survey.sums.size()),
      peak(survey.sums.size()),
      rounding(std::move(rounding)) {
  if (rows == 0) return;
  if (!(weight > 1e-200 && weight < 1e200)) {
    throw BadValue(BadValue::Fault::magnitude, BadValue::Role::weights, 0);
  }
  const double lighter = std::min(weight, 1.0), heavier = std::max(weight, 1.0);
  for (int j = 0; j <= terms(); ++j) {
    const Sums& sums = survey.sums[j];
    if (sums.peak == 0 && mean[j].hi == 0) continue;
    const double offset = sums.sum / weight;
    mean.set(j, Wide(mean[j]) + Wide{offset});
    squares[j] = std::max(sums.squares - offset * sums.sum, 0.0);
    peak[j] = sums.peak;
    cancelled |= squares[j] < 1e-12 * sums.squares;
    const bool vanishes = sums.peak > 0 && sums.squares < 1e-290 * heavier;
    if (vanishes || !(sums.squares + information(j, false) < 1e295 * lighter)) {
      throw BadValue::magnitude(j, terms());
    }
  }
}

// Chan, Golub and LeVeque (1979).
void Summary::merge(const Summary& other) {
  dropped += other.dropped;
  if (other.rows == 0) return;
  const double share = other.weight / (weight + other.weight);
  const double root = std::sqrt(weight * share);
  const double root_a_row = root / std::sqrt(static_cast<double>(other.rows));
  for (int j = 0; j <= terms(); ++j) {
    const Wide gap = Wide(other.mean[j]) - Wide(mean[j]);
    mean.set(j, rows == 0 ? Wide(other.mean[j]) : Wide(mean[j]) + gap * Wide{share});
    squares[j] += other.squares[j] + square(root * gap.hi);
    // A chunk of one row has no deviations but that from the rows before it.
    const double jump = root_a_row * std::abs(gap.hi);
    peak[j] = std::max({peak[j], other.peak[j], jump});
    rounding[j] = std::max(rounding[j], other.rounding[j]);
    if (jump > 0 && squares[j] < 1e-290) throw BadValue::magnitude(j, terms());
  }
  rows += other.rows;
  weight += other.weight;
}

}  // namespace gramian::sgd
