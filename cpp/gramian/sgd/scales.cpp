#include "gramian/sgd/scales.hpp"

#include "gramian/input/data.hpp"

namespace gramian::sgd {
namespace {

BadValue first_fault(const Scales& scales) {
  int j = 0;
  while (!std::isnan(scales.squares[j])) ++j;
  return BadValue::magnitude(j, scales.terms());
}

}  // namespace

void Survey::operator+=(const Survey& other) {
  tally += other.tally;
  for (std::size_t j = 0; j < sums.size(); ++j) {
    sums[j].sum += other.sums[j].sum;
    sums[j].squares += other.sums[j].squares;
    sums[j].entries += other.sums[j].entries;
    sums[j].peak = std::max(sums[j].peak, other.sums[j].peak);
  }
}

Scales::Scales(int terms)
    : mean(wide_zeros(terms + 1)),
      squares(zeros(terms + 1)),
      peak(squares),
      entries(squares),
      rounding(squares) {}

Scales::Scales(const Survey& survey, WideVector shifts, Vector rounding, int threads)
    : rows(survey.tally.rows),
      dropped(survey.tally.dropped),
      weight(survey.tally.weight),
      mean(std::move(shifts)),
      squares(survey.sums.size()),
      peak(survey.sums.size()),
      entries(survey.sums.size()),
      rounding(std::move(rounding)) {
  if (rows == 0) {
    *this = Scales(terms());
    dropped = survey.tally.dropped;
    return;
  }
  if (!(weight > 1e-200 && weight < 1e200)) {
    throw BadValue(BadValue::Fault::magnitude, BadValue::Role::weights, 0);
  }
  const auto [faults, cancellations] =
      over_columns(terms() + 1, threads, scales_kernels().conclude, survey.sums.data(), out(),
                   static_cast<double>(rows))
          .of;
  if (faults > 0) throw first_fault(*this);
  cancelled = cancellations > 0;
}

void Scales::follow(const Scales& before, int threads) {
  dropped += before.dropped;
  if (before.rows == 0) return;
  const auto [faults] = over_columns(terms() + 1, threads, scales_kernels().follow, before.in(),
                                     out(), static_cast<double>(rows))
                            .of;
  if (faults > 0) throw first_fault(*this);
  rows += before.rows;
  weight += before.weight;
}

}  // namespace gramian::sgd
