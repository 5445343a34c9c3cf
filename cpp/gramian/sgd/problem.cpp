#include "gramian/sgd/problem.hpp"

namespace gramian::sgd {

Problem::Problem(const Rows& rows, const Summary& seen, const Settings& settings,
                 double more_length, double floor)
    : rows(rows),
      seen(seen),
      settings(settings),
      ridge(settings.total_ridge(seen.rows) / seen.weight),
      metric_(rows.terms),
      batch_(
          std::min(settings.batch > 0 ? settings.batch : rows.usual_batch(seen.rows), rows.count)) {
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

  const SummaryKernels& kernels = summary_kernels();
  const auto [own_length] =
      over_columns(rows.terms, rows.column_threads, kernels.standardise, seen.in(), centred_, ridge,
                   Rarity::of(static_cast<double>(seen.rows), rows.source().sparse), floor,
                   metric_.data())
          .of;
  const double length = own_length + std::max(more_length, 0.0);
  rate_ = 0.5 / rows.batch_curvature(length, batch_);
  // A column that rests on a few rows gets shorter steps, so that none of them overshoots. Else
  // the drift, which every row applies, would outrun the few rows that check it.
  const double unit = static_cast<double>(seen.rows) / seen.weight;
  over_columns(rows.terms, rows.column_threads, kernels.limit, seen.peak.data(), rate_ * unit,
               metric_.data());
}

void Problem::set_level(double sum) {
  if (centred_) centre_.y = seen.mean[rows.terms] - Wide{sum / seen.weight};
}

Slope Problem::slope(const Vector& coef, double weight, bool with_y) const {
  Slope slope = sums(coef, with_y);
  slope.loss /= weight;
  scale(slope.gradient, 1 / weight, rows.column_threads);
  if (ridge > 0) add_multiple(coef.data(), ridge, slope.gradient, rows.column_threads);
  slope.loss += penalty(coef);
  return slope;
}

Shrinkage Problem::even_shrinkage() const {
  return ridge > 0 ? Shrinkage{Vector(rows.terms, ridge), zeros(rows.terms)} : Shrinkage{};
}

Steps Problem::steps(const Shrinkage& shrinkage, bool with_y) const {
  return {.metric = metric_.data(),
          .drift = nullptr,
          .ridge = shrinkage.ridge.empty() ? nullptr : shrinkage.ridge.data(),
          .anchor = shrinkage.anchor.data(),
          .with_y = with_y,
          .unit = static_cast<double>(seen.rows) / seen.weight,
          .batch = batch_,
          .first_rate = rate_,
          .patience = with_y ? patience_for(rate_) : kInfinity,
          .walkers = 1};
}

Order Problem::order(bool shuffle, std::uint64_t pass) const {
  return {rows.count, rows.block_rows(batch_, rate_), shuffle, random_bits(settings.seed, pass)};
}

// Walks over parts of a long pass, averaged, are as good as one walk over all of it once each is
// long enough to forget its start (Jain and others, 2018). The shape alone sets their number.
Walk Problem::share_pass(Steps steps, Walk start, std::uint64_t pass) const {
  const Order blocks = order(settings.shuffle, pass);
  const double time = rate_ * static_cast<double>(rows.count);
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
        const Block part{k * blocks.size() / steps.walkers,
                         (k + 1) * blocks.size() / steps.walkers};
        rows.walk(centre_, steps, blocks, part, walk);
        return walk;
      },
      [&](const Walk& walk) {
        total.mass += walk.mass;
        for (int j = 0; j < rows.terms; ++j) {
          total.sum[j] += walk.sum[j];
          total.position[j] += walk.position[j] / steps.walkers;
        }
      });
  return total;
}

Walk Problem::descend(Walk start, const Shrinkage& shrinkage, std::uint64_t pass) const {
  return share_pass(steps(shrinkage, true), std::move(start), pass);
}

Vector Problem::correct(const Vector& gradient, std::uint64_t pass) const {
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
double Problem::least_curvature() const {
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

void Problem::take_out_constant(Vector& coef) const {
  if (constant_ >= 0) coef[constant_] = 0;
}

void Problem::put_in_constant(Vector& coef) const {
  if (constant_ < 0) return;
  coef[constant_] =
      (intercept_of(centre_.y, centre_.columns, coef.data(), rows.terms) / seen.mean[constant_]).hi;
}

void Problem::publish(Model& model) const {
  put_in_constant(model.coef);
  model.level = centre_.y;
  model.centred = centred_;
}

double Problem::steepness(const Vector& gradient) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().steepness, gradient.data(),
                      metric_.data())
      .of[0];
}

double Problem::distance(const Vector& move) const {
  return over_columns(rows.terms, rows.column_threads, sgd_kernels().distance, move.data(),
                      metric_.data())
      .of[0];
}

}  // namespace gramian::sgd
