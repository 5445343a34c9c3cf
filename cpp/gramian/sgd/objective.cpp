#include "gramian/sgd/objective.hpp"

#include "gramian/sparse/predict.hpp"

namespace gramian::sgd {

Objective::Objective(const RowPasses& rows, const Scales& seen, const Settings& settings,
                     Purpose purpose)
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

  const auto [own_length] =
      over_columns(rows.terms, rows.column_threads, scales_kernels().standardise, seen.in(),
                   centred_, ridge, purpose.floor, metric_.data())
          .of;
  length_ = own_length + std::max(purpose.more_length, 0.0);
  batch_ = rows.usual_batch(seen.rows);
  if (purpose.streaming) {
    // A stream has one pass, so it takes more steps where the batch's size holds their rate down.
    const std::int64_t costless = round_up(rows.terms, kMaxLanes);
    batch_ = std::min(batch_, std::max(rows.usual_batch(seen.rows / 4), costless));
  }
  batch_ = std::min(settings.batch > 0 ? settings.batch : batch_, rows.count);
  if (purpose.streaming) {
    pace_stream(purpose.missed);
  } else {
    pace_fit();
  }
}

void Objective::pace_fit() {
  const double rate = 0.5 / rows.batch_curvature(length_, batch_);
  schedule_ = {.first_rate = rate,
               .falling = 1,
               .patience = 50 / rate,
               .power = kLeastPower,
               .horizon = static_cast<double>(seen.rows)};
  // A column that rests on a few rows gets shorter steps, so that none of them overshoots. Else
  // the drift, which every row applies, would outrun the few rows that check it.
  over_columns(rows.terms, rows.column_threads, scales_kernels().limit, seen.peak.data(),
               rate * unit(), metric_.data());
}

// A column that rests on a few rows keeps its whole step here, or a stream would never learn it.
void Objective::pace_stream(double missed) {
  // The share of a typical row's residual that its step removes. A model that predicts new rows
  // worse than the mean does is fitting noise, and shorter steps fit less of it.
  const double gain = 0.75 / raised(std::clamp(missed, 1.0, 1.2), 6);
  const double of_row = rows.batch_curvature(length_, 1);
  const double of_batch = rows.batch_curvature(length_, batch_);
  const double rate = gain / of_batch, count = static_cast<double>(seen.rows);
  // The start's error falls as exp(-rate * count). Until that is small, the average is of the last
  // iterates alone, though of some dozens. The less the loss has fallen, the less the early
  // iterates lag, and the more there is to gain from averaging out their noise.
  const double fallen = -std::log(std::clamp(missed, 1e-16, 1.0));
  const double haste = std::min(55 * fallen / (rate * count + 20), count / 30);
  const int power = kLeastPower + static_cast<int>(haste);
  schedule_ = {.first_rate = rate,
               .falling = of_row / of_batch,
               .patience = 40 * of_row / gain,
               .power = power,
               .horizon = count};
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

Shrinkage Objective::even_shrinkage() const {
  return ridge > 0 ? Shrinkage{Vector(rows.terms, ridge), zeros(rows.terms)} : Shrinkage{};
}

Steps Objective::steps(const Shrinkage& shrinkage, bool with_y) const {
  Schedule schedule = schedule_;
  if (!with_y) schedule.patience = kInfinity;  // There is no noise to wait out.
  return {.metric = metric_.data(),
          .drift = nullptr,
          .ridge = shrinkage.ridge.empty() ? nullptr : shrinkage.ridge.data(),
          .anchor = shrinkage.anchor.data(),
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
Walk Objective::share_pass(Steps steps, Walk start, std::uint64_t pass) const {
  const Order blocks = order(settings.shuffle, pass);
  const double time = schedule_.first_rate * static_cast<double>(rows.count);
  const double cost = rows.row_cost * static_cast<double>(rows.count);
  if (time > 100 && cost > 1e6) steps.walkers = 2;
  while (steps.walkers > 1 && steps.walkers < 16 && time > 2000 * steps.walkers) steps.walkers *= 2;
  if (steps.walkers == 1) {
    rows.walk(centre_, steps, blocks, {0, blocks.size()}, start);
    return start;
  }
  Walk total{zeros(rows.terms)};
  reduce_in_order(
      steps.walkers, plan_threads(rows.threads, steps.walkers, cost),
      [&](int, std::int64_t k) {
        Walk walk = start;
        const Range part{k * blocks.size() / steps.walkers,
                         (k + 1) * blocks.size() / steps.walkers};
        rows.walk(centre_, steps, blocks, part, walk);
        return walk;
      },
      [&](const Walk& walk) {
        total.mass += walk.mass;
        total.loss += walk.loss;
        for (int j = 0; j < rows.terms; ++j) {
          total.sum[j] += walk.sum[j];
          total.position[j] += walk.position[j] / steps.walkers;
        }
      });
  return total;
}

Walk Objective::descend(Walk start, const Shrinkage& shrinkage, std::uint64_t pass) const {
  return share_pass(steps(shrinkage, true), std::move(start), pass);
}

Vector Objective::correct(const Vector& gradient, std::uint64_t pass) const {
  const Shrinkage shrinkage = even_shrinkage();
  Steps corrected = steps(shrinkage, false);
  corrected.drift = gradient.data();
  Walk walk = share_pass(corrected, {zeros(rows.terms)}, pass);
  scale(walk.sum, 1 / walk.mass, rows.column_threads);
  return std::move(walk.sum);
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
  const Shrinkage shrinkage = even_shrinkage();
  double left = distance(walk.position), before = kInfinity;
  for (std::uint64_t pass = 0; left < before / 4; ++pass) {
    before = left;
    const Order blocks = order(true, ~pass);
    for (std::int64_t at = 0; at < blocks.size();) {
      const std::int64_t end = pass > 0 ? blocks.size() : std::min(2 * at + 32, blocks.size());
      rows.walk(centre_, steps(shrinkage, false), blocks, {at, end}, walk);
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
