#include "gramian/moments/moments.hpp"

#include <algorithm>
#include <stdexcept>

#include "gramian/base/interrupt.hpp"
#include "gramian/input/data.hpp"

namespace gramian {
namespace {

// The counts and weights of `source`, with room for other terms.
Moments same_rows(const Moments& source, int terms) {
  Moments result(terms, source.targets);
  result.rows = source.rows;
  result.dropped = source.dropped;
  result.uneven = source.uneven;
  result.weight = source.weight;
  result.log_weight = source.log_weight;
  result.careful = source.careful;
  return result;
}

}  // namespace

Moments::Moments(int terms, int targets)
    : terms(terms),
      targets(targets),
      mean(terms + targets),
      cross(terms + targets, packing(terms, targets)),
      rounding(terms + targets) {}

// With d = mean_b - mean_a and W = W_a + W_b (Chan, Golub and LeVeque, 1979):
//   mean = mean_a + d W_b / W,   cross = cross_a + cross_b + d d' W_a W_b / W.
// Every term of cross is positive semidefinite, so nothing cancels.
void Moments::merge(const Moments& other) {
  if (other.terms != terms || other.targets != targets) {
    throw std::invalid_argument("cannot merge the moments of different columns");
  }
  if (other.rows > 0) {
    WideArray gap(variables());
    cross.add(other.cross);
    const Wide total = weight + other.weight;
    // Stepping from the heavier side's mean keeps its digits.
    const bool mine_heavier = weight.hi >= other.weight.hi;
    const Wide light_share = (mine_heavier ? other.weight : weight) / total;
    for (int j = 0; j < variables(); ++j) {
      gap.set(j, other.mean[j] - mean[j]);
      const Wide step = gap[j] * light_share;
      mean.set(j, mine_heavier ? mean[j] + step : other.mean[j] - step);
      rounding[j] = std::max(rounding[j], other.rounding[j]);
    }
    cross.add_outer((mine_heavier ? weight : other.weight) * light_share, gap.begin(), gap.begin());
    weight = total;
    log_weight += other.log_weight;
    careful |= other.careful;
  }
  rows += other.rows;
  dropped += other.dropped;
  uneven |= other.uneven;
}

void Moments::scale_weights(Wide factor) {
  WideArray scaled(cross.packed().size());
  add_scaled(scaled.begin(), factor, cross.packed().begin(), scaled.size());
  cross.packed() = std::move(scaled);
  weight = weight * factor;
  log_weight += static_cast<double>(rows) * (std::log(factor.hi) + factor.lo / factor.hi);
}

Moments Moments::select(std::span<const int> kept_terms) const {
  std::vector<int> kept(kept_terms.begin(), kept_terms.end());
  if (std::ranges::any_of(kept, [&](int j) { return j < 0 || j >= terms; })) {
    throw std::out_of_range("no such column");
  }
  for (int j = terms; j < variables(); ++j) kept.push_back(j);
  Moments part = same_rows(*this, static_cast<int>(kept_terms.size()));
  for (int i = 0; i < part.variables(); ++i) {
    part.mean.set(i, mean[kept[i]]);
    part.rounding[i] = rounding[kept[i]];
    part.cross.fill_row(i, [&](int j) { return cross(kept[i], kept[j]); });
  }
  return part;
}

Moments Moments::transform(std::span<const WideArray> map, WideIn constants) const {
  Moments result = same_rows(*this, static_cast<int>(map.size()));
  std::vector<std::vector<std::pair<int, Wide>>> parts(result.variables());
  for (int i = 0; i < result.terms; ++i) {
    result.mean.set(i, constants[i]);
    for (int j = 0; j < terms; ++j) {
      if (map[i][j].hi != 0) parts[i].emplace_back(j, map[i][j]);
    }
  }
  for (int y = 0; y < targets; ++y) parts[result.terms + y].emplace_back(terms + y, Wide{1});
  for (int i = 0; i < result.variables(); ++i) {
    // Of new variable i with the old ones.
    const bool target = i >= result.terms;
    WideArray products(target ? 0 : terms);
    for (const auto& [j, factor] : parts[i]) {
      result.mean.set(i, result.mean[i] + factor * mean[j]);
      result.rounding[i] = std::max(result.rounding[i], rounding[j]);
      for (int k = 0; k < products.size(); ++k) products.set(k, products[k] + factor * cross(j, k));
    }
    result.cross.fill_row(i, [&](int k) {
      Wide sum;
      for (const auto& [j, factor] : parts[k])
        sum += factor * (target ? cross(parts[i][0].first, j) : products[j]);
      return k == i && sum.hi < 0 ? Wide{} : sum;
    });
    checkpoint(std::int64_t{40} * variables() * std::ssize(parts[i]));
  }
  return result;
}

// One rounding has a root mean square of about 0.43 of its bound, so twice the bound covers a
// column that was computed from others in some twenty steps.
double Moments::noise(int j) const {
  return 2 * rounding[j] * std::sqrt(cross.diagonal(j).hi + weight.hi * mean[j].hi * mean[j].hi);
}

void Moments::check_overflow() const {
  if (rows > 0 && !(weight.hi < kLargest)) {
    throw BadValue(BadValue::Fault::magnitude, BadValue::Role::weights, 0);
  }
  for (int j = 0; j < variables(); ++j) {
    if (!(cross.diagonal(j).hi + weight.hi * mean[j].hi * mean[j].hi < kLargest)) {
      throw BadValue::magnitude(j, terms);
    }
  }
}

}  // namespace gramian
