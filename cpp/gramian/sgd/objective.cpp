#include "gramian/sgd/objective.hpp"

#include "gramian/sparse/predict.hpp"

namespace gramian::sgd {

Objective::Objective(const RowPasses& rows, const Scales& seen, const Settings& settings,
                     Floor floor)
    : rows(rows),
      seen(seen),
      settings(settings),
      ridge(settings.total_ridge(seen.rows) / seen.weight),
      metric_(rows.terms) {
  if (!settings.intercept && ridge == 0 && settings.learning_rate == 0) {
    for (int j = 0; j < rows.terms && constant_ < 0; ++j) {
      if (seen.is_constant(j) && seen.mean[j].hi != 0) constant_ = j;
    }
  }
  centred_ = settings.intercept || constant_ >= 0;
  if (centred_) {
    centre_ = {seen.mean.begin(), seen.mean[rows.terms]};
  } else {
    zeros_ = zeros(rows.terms);
    centre_ = {{zeros_.data(), zeros_.data()}, {}};
  }

  // The mean squared length of a standardised row.
  const auto [length] = over_columns(rows.terms, rows.column_threads, scales_kernels().standardise,
                                     seen.in(), centred_, ridge, floor, metric_.data())
                            .of;
  batch_ = std::min(settings.batch > 0 ? settings.batch : rows.usual_batch(), rows.count);
  const double rate = 0.5 / rows.batch_curvature(length, batch_);
  schedule_ = {
      .first_rate = rate, .patience = 50 / rate, .horizon = static_cast<double>(seen.rows)};
  // A column that rests on a few rows gets shorter steps, so that none of them overshoots. Else
  // the drift, which every row applies, would outrun the few rows that check it.
  over_columns(rows.terms, rows.column_threads, scales_kernels().limit, seen.peak.data(),
               rate * unit(), metric_.data());
}

void Objective::set_level(double sum) {
  if (centred_) centre_.y = seen.mean[rows.terms] - Wide{sum / seen.weight};
}

Slope Objective::slope(const Vector& coef, double weight, bool with_y) const {
  Slope slope = sums(coef, with_y);
  slope.loss /= weight;
  scale(slope.gradient, 1 / weight, rows.column_threads);
  if (ridge > 0) add_multiple(coef.data(), ridge, slope.gradient, rows.column_threads);
  slope.loss += penalty(coef);
  return slope;
}

Steps Objective::steps(bool with_y) const {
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

Order Objective::order(bool shuffle, std::uint64_t pass) const {
  return {rows.count, rows.block_rows(batch_, schedule_.first_rate), shuffle,
          random_bits(settings.seed, pass)};
}

// Walks over parts of a long pass, averaged, are as good as one walk over all of it once each is
// long enough to forget its start (Jain and others, 2018). The shape alone sets their number.
Vector Objective::share_pass(Steps steps, std::uint64_t pass) const {
  const Order blocks = order(settings.shuffle, pass);
  const double time = schedule_.first_rate * static_cast<double>(rows.count);
  const double cost = rows.row_cost * static_cast<double>(rows.count);
  if (time > 100 && cost > 1e6) steps.walkers = 2;
  while (steps.walkers > 1 && steps.walkers < 16 && time > 2000 * steps.walkers) steps.walkers *= 2;
  const auto average = [&](Walk& walk) {
    scale(walk.sum, 1 / walk.mass, rows.column_threads);
    return std::move(walk.sum);
  };
  Walk total{zeros(rows.terms)};
  if (steps.walkers == 1) {
    rows.walk(centre_, steps, blocks, {0, blocks.size()}, total);
    return average(total);
  }
  reduce_in_order(
      steps.walkers, plan_threads(rows.threads, steps.walkers, cost),
      [&](int, std::int64_t k) {
        Walk walk{zeros(rows.terms)};
        const Range part{k * blocks.size() / steps.walkers,
                         (k + 1) * blocks.size() / steps.walkers};
        rows.walk(centre_, steps, blocks, part, walk);
        return walk;
      },
      [&](const Walk& walk) {
        total.mass += walk.mass;
        add_multiple(walk.sum.data(), 1, total.sum);
      });
  return average(total);
}

Vector Objective::descend(std::uint64_t pass) const { return share_pass(steps(true), pass); }

Vector Objective::correct(const Vector& gradient, std::uint64_t pass) const {
  Steps corrected = steps(false);
  corrected.drift = gradient.data();
  return share_pass(corrected, pass);
}

// With y = 0, steps shrink a position by about exp(-curvature * time) in each direction. A random
// start has a part in every direction. So if it all but vanishes, no curvature is below 1 / time,
// unless its part along that one was under 1e-5 or so by chance.
double Objective::least_curvature() const {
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
      rows.walk(centre_, steps(false), blocks, {at, end}, walk);
      left = distance(walk.position);
      if (left < kVanished) return std::max(1 / walk.time, from_ridge);
      at = end;
    }
  }
  return from_ridge;
}

void Objective::take_out_constant(Vector& coef) const {
  if (constant_ >= 0) coef[constant_] = 0;
}

void Objective::put_in_constant(Vector& coef) const {
  if (constant_ < 0) return;
  coef[constant_] =
      (intercept_of(centre_.y, centre_.columns, coef.data(), rows.terms) / seen.mean[constant_]).hi;
}

void Objective::publish(Model& model) const {
  put_in_constant(model.coef);
  model.level = centre_.y;
  model.centred = centred_;
}

double Objective::conclude(double sum_of_squares, double weight, Model& model) const {
  const double loss = sum_of_squares / weight + penalty(model.coef) + ridge * model.rest.penalty;
  publish(model);
  return loss;
}

double Objective::steepness(const Vector& gradient) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().steepness, gradient.data(),
                      metric_.data())
      .of[0];
}

double Objective::distance(const Vector& move) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().distance, move.data(),
                      metric_.data())
      .of[0];
}

}  // namespace gramian::sgd
