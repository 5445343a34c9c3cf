#include "gramian/robust/search.hpp"

#include <atomic>
#include <set>
#include <sstream>

#include "gramian/robust/elemental.hpp"
#include "gramian/robust/minimax.hpp"

namespace gramian::robust {
namespace {

using Kind = Criterion::Kind;

constexpr Stop kToTheEnd{100, 1e-3};
constexpr double kRisk = 1e-6;
constexpr int kMinimaxRows = 500;  // With more, the rows at a strip's edges leave minimax no room.

// Least squares on the rows within limit(sizes) of the centre, in all the variables.
template <class Limit>
Solution fit_central_rows(Subsample& sample, Limit limit) {
  const ExcerptBlock& block = sample.block;
  const Sizes& sizes = sample.rows().sizes;
  const Coordinates& coordinates = sample.coordinates;
  std::ranges::fill(sizes.values, kNaN);
  for (int i = 0; i < block.rows; ++i) {
    double squares = 0;
    for (int j = 1; j < block.columns; ++j)
      squares += square(block.column(j)[i] / coordinates.unit[j]);
    sizes.values[i] = squares < kInfinity ? std::sqrt(squares) / block.column(0)[i] : kInfinity;
  }
  sample.rows().weigh({Loss::Shape::hard, limit(sizes)});
  return sample.rows().solve().value();
}

// Least squares brings a plane near a minimum of the median, and minimax steps reach it.
void descend_median(WeightedRows& rows, const Criterion& criterion, Estimate& best, int steps) {
  for (int step = 0; step < steps && !best.assessment.exact; ++step) {
    Hyperplane plane = best.plane;
    const double edge = minimax_step(*rows.block, rows.coordinates, plane, best.assessment.scale);
    rows.measure(plane);
    const Assessment assessment = criterion.judge(rows.sizes, rows.coordinates.floor(plane));
    if (!(assessment.objective < best.assessment.objective * (1 - 1e-9))) break;
    best.plane = std::move(plane);
    best.assessment = assessment;
    // The rows that held this step at its edge would hold the next, if they are still covered.
    if (assessment.scale > edge * (1 - 1e-9)) break;
  }
}

// A candidate that passes through an outlier may take sums out of range. It is merely a bad one.
Estimate refine(WeightedRows& rows, const Criterion& criterion, const Hyperplane& start,
                Stop stop) {
  try {
    Estimate estimate = reweight(rows, criterion, start, stop);
    if (estimate.assessment.objective < kInfinity || criterion.kind == Kind::rescaled) {
      if (criterion.kind == Kind::median && start.rows() == 1 && rows.sizes.count <= kMinimaxRows) {
        descend_median(rows, criterion, estimate, stop.steps);
      }
      return {std::move(estimate.plane), estimate.assessment, {}};
    }
  } catch (const BadValue&) {
  }
  return {start, {{}, kInfinity, kInfinity}, {}};
}

}  // namespace

Solution plain_fit(Subsample& sample) {
  const auto limit = [](const Sizes& sizes) { return std::max(kAbsurd, sizes.median()); };
  return fit_central_rows(sample, limit);
}

// With many columns hardly any draw is free of outliers, so two starts need no luck: nearly the
// least absolute deviations, which resist vertical outliers, and the fit of the central half.
Search::Search(Subsample& sample, Random& random) : sample_(sample), random_(random) {
  const Coordinates& coordinates = sample.coordinates;
  const int parameters = coordinates.terms + coordinates.intercept;
  Elemental elemental(sample.block, coordinates);
  for (int attempt = 0; attempt < 3 && rank_ < parameters; ++attempt) {
    rank_ = std::max(rank_, elemental.draw(random, parameters, sample.block.rows));
  }
  probes_ = sparse_probes(sample.block, coordinates, sample.block.rows / 2 + 1, random);
  starts_ = {coordinates.plane_of(plain_fit(sample))};
  if (coordinates.targets == 1) {
    const Criterion absolute{Kind::rescaled, Loss::Shape::huber, 0.2};
    starts_[0] = refine(sample.rows(), absolute, starts_[0], {30, 0.02}).plane;
  }
  starts_.push_back(coordinates.plane_of(fit_central_rows(sample, std::mem_fn(&Sizes::median))));
}

double Search::trials_for(double share, double risk) const {
  const double clean = std::pow(share, rank_);
  return clean < 1 ? std::log(risk) / std::log1p(-clean) : 1;
}

// The rows that a plane was drawn through say nothing for it.
double Search::share_within(const Hyperplane& plane, double cutoff) {
  sample_.rows().measure(plane);
  const double inliers = sample_.rows().sizes.within(cutoff).first;
  return std::max(inliers - rank_, 0.0) / (sample_.block.rows - rank_);
}

// A look at a few rows turns most candidates away (Chum and Matas, 2002). The rows are in random
// order, and each candidate meets others, so that no unlucky few can fail all the good ones.
bool Search::has_a_chance(const Hyperplane& plane, Criterion::Hurdle hurdle) {
  constexpr int kFew = 128;
  const int parts = sample_.block.rows / kFew;
  if (parts < 2 || !(hurdle.share > 0)) return true;
  const double expected = kFew * hurdle.share;
  return sample_.rows().count_within(plane, hurdle.cutoff, trials_ % parts * kFew, kFew) >=
         expected - 2 * std::sqrt(expected * (1 - hurdle.share));
}

// Threads draw batches of planes, each from a seed of its own. They are visited in order.
void Search::draw_planes(int count, const std::function<void(Hyperplane)>& visit) {
  const double cost = 50 + square(rank_) + std::pow(rank_, 3) / 30;  // Of a draw, in nanoseconds.
  const int batch = round_up(1 + static_cast<int>(40e3 / cost), kMaxLanes);
  const int batches = ceil_div(count, batch);
  const int threads = plan_threads(sample_.threads, batches, count * cost);
  const std::uint64_t seed = random_.next();
  std::vector<std::optional<Elemental>> elementals(threads);
  const auto draw = [&](int worker, std::int64_t k) {
    std::optional<Elemental>& elemental = elementals[worker];
    if (!elemental) elemental.emplace(sample_.block, sample_.coordinates);
    const int size = std::min(batch, count - static_cast<int>(k) * batch);
    return elemental->draw_planes(Random(random_bits(seed, k)), size, rank_);
  };
  reduce_in_order(batches, threads, draw, [&](std::vector<Hyperplane>&& planes) {
    for (Hyperplane& plane : planes) visit(std::move(plane));
  });
}

std::vector<Search::Candidate> Search::screen(const Criterion& criterion, Effort effort) {
  WeightedRows& rows = sample_.rows();
  const bool adapts = criterion.kind == Kind::consensus;
  // A draw takes about rank^3 operations, and these limits keep the loop to about a second.
  const double affordable = std::max(3e8 / std::pow(rank_ + 1, 3), 10.0);
  const double most = std::min(adapts ? 1e5 : 3e3, affordable);
  double share = adapts ? 0 : std::min(criterion.coverage, 0.5);
  for (const Hyperplane& start : starts_) {
    if (adapts) share = std::max(share, share_within(start, criterion.cutoff));
  }
  std::vector<Candidate> best;
  const auto needed = [&] {
    return std::max<double>(trials_for(share, share > 0.5 ? effort.risk : kRisk), effort.trials);
  };
  double wanted = share > 0 ? needed() : most;
  const auto consider = [&](Hyperplane plane) {
    ++trials_;
    const double bound = std::ssize(best) < effort.shortlist ? kInfinity : best.back().score;
    if (!has_a_chance(plane, criterion.hurdle(rows.sizes.count, bound))) return;
    rows.measure(plane);
    const double score =
        criterion.screen(rows.sizes, adapts ? rows.coordinates.floor(plane) : 0, bound);
    const auto place = std::ranges::lower_bound(best, score, {}, &Candidate::score);
    if (!(score < bound) || (place != best.end() && place->score == score)) return;
    if (adapts && place == best.begin()) {
      plane = refine(sample_.rows(), criterion, plane, {3}).plane;
      share = std::max(share, share_within(plane, criterion.cutoff));
      if (share > 0) wanted = needed();
    }
    best.insert(place, {score, std::move(plane)});
    if (std::ssize(best) > effort.shortlist) best.pop_back();
  };
  for (trials_ = 0; trials_ < std::min(wanted, most);) {
    // A better consensus lowers the number wanted, so those draws go in rounds that grow.
    const double round = adapts ? effort.trials + 2 * trials_ : most;
    draw_planes(static_cast<int>(std::ceil(std::min({wanted, most, round}))) - trials_, consider);
  }
  return best;
}

// A trimmed objective has many local minima close together. Starts a part of the way from the
// best plane to other good ones reach its neighbours. Few succeed, so threads try them ahead of
// their turn, and whatever follows a success is tried again from the new best.
void Search::shake(Estimate& best, const Criterion& criterion, std::span<const Candidate> others) {
  const std::uint64_t seed = random_.next();
  while (!others.empty()) {
    const std::int64_t count = std::ssize(others);
    std::vector<std::optional<Hyperplane>> better(count);
    std::atomic<std::int64_t> success = count;
    sample_.share_out(count, [&](WeightedRows& rows, std::int64_t k) {
      if (k > success) return;
      Hyperplane start = best.plane;
      move_part_way(start, others[k].plane, (1 + random_bits(seed, count - k) % 8) / 10.0);
      Estimate found = refine(rows, criterion, start, {5});
      if (!(found.assessment.objective < best.assessment.objective * (1 - 1e-12))) return;
      better[k] = std::move(found.plane);
      success = k;
    });
    const auto first =
        std::ranges::find_if(better, [](const auto& plane) { return plane.has_value(); });
    if (first == better.end()) return;
    best = refine(sample_.rows(), criterion, **first, kToTheEnd);
    others = others.subspan(first - better.begin() + 1);
  }
}

void Search::check_consensus(const Hyperplane& plane, double cutoff) {
  const double share = share_within(plane, cutoff);
  if (share >= 0.5 || (share > 0 && trials_for(share, 0.01) <= trials_)) return;
  std::ostringstream text;
  text.precision(3);
  text << "no fit found: after " << trials_ << " trials the best has " << 100 * share
       << "% of the other rows within the threshold of " << cutoff
       << ", too few to tell it from chance. Raise the threshold, or leave it out";
  throw std::invalid_argument(text.str());
}

// The probes are a random few. A plane can drift along a direction that they lack, until it misses
// every row that bears on it. False if the rows within `reach` leave no such direction.
bool Search::anchor(Hyperplane& plane, double reach) {
  WeightedRows& rows = sample_.rows();
  rows.measure(plane);
  std::vector<int> near;
  for (int i = 0; i < sample_.block.rows; ++i) {
    if (rows.sizes.values[i] <= reach) near.push_back(i);
  }
  Elemental elemental(sample_.block, sample_.coordinates);
  if (elemental.draw(random_, rank_, 0, near) == rank_) return false;
  const Matrix directions = elemental.free_directions();
  bool moved = false;
  for (int k = 0; k < directions.rows(); ++k) {
    moved |= Probe(directions[k], sample_.coordinates).recentre(plane, sample_.block, reach);
  }
  return moved;
}

bool Search::recentre(Hyperplane& plane, const Assessment& assessment) {
  const double reach = std::max(assessment.loss.cutoff, 4 * assessment.scale);
  bool moved = false;
  for (const Probe& probe : probes_) moved |= probe.recentre(plane, sample_.block, reach);
  // One move may undo another, but each round gains a row.
  for (int round = 0; round < rank_ && !assessment.exact && anchor(plane, reach); ++round)
    moved = true;
  return moved;
}

// If most rows are alike, a plane through them is exact whichever of the others it goes on through.
// Others that share their y, though, are no such arbitrary choice.
void Search::check_exact(const Hyperplane& plane, double cutoff) {
  sample_.rows().measure(plane);
  std::vector<double> scratch(sample_.block.padded_rows);
  for (const Probe& probe : probes_) {
    int hits = 0, fitted = 0;
    std::set<double> targets;  // Of the rows fitted.
    probe.for_each_hit(sample_.block, scratch.data(), [&](int i, double) {
      ++hits;
      if (sample_.rows().sizes.values[i] > cutoff) return;
      ++fitted;
      targets.insert(sample_.block.column(plane.columns())[i] / sample_.block.column(0)[i]);
    });
    if (hits < 4 || fitted >= rank_ || 2 * fitted >= hits || std::ssize(targets) < fitted) continue;
    throw std::invalid_argument(
        "no fit found: most rows are fitted exactly, but leave a coefficient undetermined, as when "
        "they are all zeros or y has many ties. Use an ordinary fit, leave those rows out, or use "
        "method \"ransac\" with a threshold");
  }
}

Estimate Search::run(const Criterion& criterion, Effort effort) {
  const std::vector<Candidate> shortlist = screen(criterion, effort);
  const std::int64_t fixed = std::ssize(starts_);
  std::vector<Estimate> field(fixed + shortlist.size());
  sample_.share_out(std::ssize(field), [&](WeightedRows& rows, std::int64_t k) {
    field[k] = k < fixed ? refine(rows, criterion, starts_[k], {6})
                         : refine(rows, criterion, shortlist[k - fixed].plane, {2});
  });
  // In a tie a draw comes first: it passes through rows that determine every coefficient.
  std::ranges::rotate(field, field.begin() + fixed);
  const auto objective = [](const Estimate& estimate) { return estimate.assessment.objective; };
  std::ranges::stable_sort(field, {}, objective);
  field.resize(std::min<std::size_t>(field.size(), effort.finalists));
  sample_.share_out(std::ssize(field), [&](WeightedRows& rows, std::int64_t k) {
    field[k] = refine(rows, criterion, field[k].plane, kToTheEnd);
  });
  // Several planes may each fit enough rows exactly; the one that fits most is meant.
  const auto merit = [&](const Estimate& estimate) {
    const Assessment& assessment = estimate.assessment;
    return assessment.exact ? -share_within(estimate.plane, assessment.loss.cutoff)
                            : assessment.objective;
  };
  Estimate winner = std::move(*std::ranges::min_element(field, {}, merit));
  if (!(winner.assessment.objective < kInfinity)) {
    throw std::invalid_argument("no fit found: the residuals of every candidate overflow");
  }
  if (criterion.trims()) {
    const auto shakes = std::min<std::size_t>(shortlist.size(), effort.shakes);
    shake(winner, criterion, std::span(shortlist).first(shakes));
  }
  if (recentre(winner.plane, winner.assessment)) {
    winner = refine(sample_.rows(), criterion, winner.plane, kToTheEnd);
  }
  if (winner.assessment.exact) check_exact(winner.plane, winner.assessment.loss.cutoff);
  starts_.push_back(winner.plane);
  return winner;
}

}  // namespace gramian::robust
