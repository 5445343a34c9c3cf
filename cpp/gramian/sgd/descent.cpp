#include "gramian/sgd/descent.hpp"

namespace gramian::sgd {

Descent::Descent(const RowPasses& rows, const Scales& seen, const Settings& settings, Floor floor)
    : Objective(rows, seen, settings, floor) {
  batch_ = std::min(settings.batch > 0 ? settings.batch : rows.usual_batch(), rows.count);
  const double rate = 0.5 / rows.batch_curvature(length_, batch_);
  schedule_ = {
      .first_rate = rate, .patience = 50 / rate, .horizon = static_cast<double>(seen.rows)};
  // A column that rests on a few rows gets shorter steps, so that none of them overshoots. Else
  // the drift, which every row applies, would outrun the few rows that check it.
  over_columns(rows.terms, rows.column_threads, scales_kernels().limit, seen.peak.data(),
               rate * unit(), metric_.data());
}

Steps Descent::steps(bool with_y) const {
  Schedule schedule = schedule_;
  if (!with_y) schedule.patience = kInfinity;  // There is no noise to wait out.
  return {.metric = metric_.data(),
          .drift = nullptr,
          .ridge = ridge,
          .with_y = with_y,
          .unit = unit(),
          .batch = batch_,
          .schedule = schedule,
          .walkers = 1};
}

Order Descent::order(bool shuffle, std::uint64_t pass) const {
  return {rows.count, rows.block_rows(batch_, schedule_.first_rate), shuffle,
          random_bits(settings.seed, pass)};
}

// Walks over parts of a long pass, averaged, are as good as one walk over all of it once each is
// long enough to forget its start (Jain and others, 2018). The shape alone sets their number.
Vector Descent::share_pass(Steps steps, std::uint64_t pass) const {
  const Order blocks = order(settings.shuffle, pass);
  const double time = schedule_.first_rate * static_cast<double>(rows.count);
  const double cost = rows.pass_cost();
  if (time > 100 && cost > 1e6) steps.walkers = 2;
  while (steps.walkers > 1 && steps.walkers < 16 && time > 2000 * steps.walkers) steps.walkers *= 2;
  const auto average = [&](Walk& walk) {
    scale(walk.sum, 1 / walk.mass, rows.column_threads);
    return std::move(walk.sum);
  };
  Walk total{zeros(rows.terms)};
  if (steps.walkers == 1) {
    rows.walk(centre(), steps, blocks, {0, blocks.size()}, total);
    return average(total);
  }
  reduce_in_order(
      steps.walkers, plan_threads(rows.threads, steps.walkers, cost),
      [&](int, std::int64_t k) {
        Walk walk{zeros(rows.terms)};
        const Range part{k * blocks.size() / steps.walkers,
                         (k + 1) * blocks.size() / steps.walkers};
        rows.walk(centre(), steps, blocks, part, walk);
        return walk;
      },
      [&](const Walk& walk) {
        total.mass += walk.mass;
        add_multiple(walk.sum.data(), 1, total.sum);
      });
  return average(total);
}

Vector Descent::descend(std::uint64_t pass) const { return share_pass(steps(true), pass); }

Vector Descent::correct(const Vector& gradient, std::uint64_t pass) const {
  Steps corrected = steps(false);
  corrected.drift = gradient.data();
  return share_pass(corrected, pass);
}

// With y = 0, steps shrink a position by about exp(-curvature * time) in each direction. A random
// start has a part in every direction. So if it all but vanishes, no curvature is below 1 / time,
// unless its part along that one was under 1e-5 or so by chance.
double Descent::least_curvature() const {
  constexpr double kVanished = 1e-10;
  const std::uint64_t key = random_bits(~settings.seed, 0);
  Walk walk{zeros(rows.terms)};
  double from_ridge = kInfinity;
  for (int j = 0; j < rows.terms; ++j) {
    const auto draw = static_cast<std::int64_t>(random_bits(key, j));
    walk.position[j] = static_cast<double>(draw) * 0x1p-62 * std::sqrt(metric_[j]);
    if (metric_[j] > 0) from_ridge = std::min(from_ridge, ridge * metric_[j]);
  }
  if (from_ridge > 1e-3) return from_ridge;
  double left = distance(walk.position), before = kInfinity;
  for (std::uint64_t pass = 0; left < before / 4; ++pass) {
    before = left;
    const Order blocks = order(true, ~pass);
    for (std::int64_t at = 0; at < blocks.size();) {
      const std::int64_t end = pass > 0 ? blocks.size() : std::min(2 * at + 32, blocks.size());
      rows.walk(centre(), steps(false), blocks, {at, end}, walk);
      left = distance(walk.position);
      if (left < kVanished) return std::max(1 / walk.time, from_ridge);
      at = end;
    }
  }
  return from_ridge;
}

}  // namespace gramian::sgd
