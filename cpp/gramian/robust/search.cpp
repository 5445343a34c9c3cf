#include "gramian/robust/search.hpp"

#include <sstream>

#include "gramian/robust/minimax.hpp"

namespace gramian::robust {
namespace {

using Kind = Criterion::Kind;

constexpr Stop kToTheEnd{100, 1e-3};
constexpr double kRisk = 1e-6;
constexpr int kFewRows = 500;  // With more, the rows at a strip's edges leave minimax no room.

// Least squares on the rows within limit(sizes) of the centre, in all the variables.
template <class Limit>
std::optional<Plane> fit_central_rows(Subsample& sample, Limit limit) {
  const Block& block = sample.block;
  const Sizes& sizes = sample.rows.sizes;
  const Frame& frame = sample.rows.frame;
  std::ranges::fill(sizes.values, kNaN);
  for (int i = 0; i < block.rows; ++i) {
    double squares = 0;
    for (int j = 1; j < block.columns; ++j) squares += square(block.column(j)[i] / frame.unit[j]);
    sizes.values[i] = squares < kInfinity ? std::sqrt(squares) / block.column(0)[i] : kInfinity;
  }
  sample.rows.weigh({Loss::Shape::hard, limit(sizes)});
  const std::optional<Solution> solution = sample.rows.solve();
  return solution ? std::optional(frame.plane_of(*solution)) : std::nullopt;
}

// Least squares brings a plane near a minimum of the median, and minimax steps reach it.
void descend_median(Subsample& sample, const Criterion& criterion, Estimate& best, int steps) {
  const Frame& frame = sample.rows.frame;
  for (int step = 0; step < steps && !best.verdict.exact; ++step) {
    Plane plane = minimax_step(sample.block, frame, best.plane, best.verdict.scale);
    sample.rows.measure(plane);
    const Verdict verdict = criterion.judge(sample.rows.sizes, frame.floor(plane));
    if (!(verdict.objective < best.verdict.objective * (1 - 1e-9))) break;
    best.plane = std::move(plane);
    best.verdict = verdict;
  }
}

// A candidate that passes through an outlier may take sums out of range. It is merely a bad one.
Estimate refine(Subsample& sample, const Criterion& criterion, const Plane& start, Stop stop) {
  try {
    Estimate estimate = reweight(sample.rows, criterion, start, stop);
    if (estimate.verdict.objective < kInfinity || criterion.kind == Kind::rescaled) {
      if (criterion.kind == Kind::median && start.rows() == 1 && sample.block.rows <= kFewRows) {
        descend_median(sample, criterion, estimate, stop.steps);
      }
      return {std::move(estimate.plane), estimate.verdict, {}};
    }
  } catch (const BadValue&) {
  }
  return {start, {{}, kInfinity, kInfinity}, {}};
}

}  // namespace

Plane plain_start(Subsample& sample) {
  const auto limit = [](const Sizes& sizes) { return std::max(kAbsurd, sizes.median()); };
  return fit_central_rows(sample, limit).value();
}

// With many columns hardly any draw is free of outliers, so two starts need no luck: nearly the
// least absolute deviations, which resist vertical outliers, and the fit of the central half.
Search::Search(Subsample& sample, Random& random)
    : sample_(sample), random_(random), elemental_(sample.block, sample.rows.frame) {
  const Frame& frame = sample.rows.frame;
  const int parameters = frame.terms + frame.intercept;
  for (int attempt = 0; attempt < 3 && rank_ < parameters; ++attempt) {
    rank_ = std::max(rank_, elemental_.draw(random, parameters, sample.block.rows));
  }
  probes_ = sparse_probes(sample.block, frame, sample.block.rows / 2 + 1, random);
  starts_ = {plain_start(sample)};
  if (frame.targets == 1) {
    const Criterion absolute{Kind::rescaled, Loss::Shape::huber, 0.2};
    starts_[0] = refine(sample, absolute, starts_[0], {30, 0.02}).plane;
  }
  starts_.push_back(fit_central_rows(sample, std::mem_fn(&Sizes::median)).value());
}

double Search::trials_for(double share, double risk) const {
  const double clean = std::pow(share, rank_);
  return clean < 1 ? std::log(risk) / std::log1p(-clean) : 1;
}

// The rows that a plane was drawn through say nothing for it.
double Search::share_within(const Plane& plane, double cutoff) {
  sample_.rows.measure(plane);
  const double inliers = sample_.rows.sizes.within(cutoff).first;
  return std::max(inliers - rank_, 0.0) / (sample_.block.rows - rank_);
}

// A look at a few rows turns most candidates away (Chum and Matas, 2002). The rows are in random
// order, and each candidate meets others, so that no unlucky few can fail all the good ones.
bool Search::has_a_chance(const Plane& plane, Criterion::Hurdle hurdle) {
  constexpr int kFew = 128;
  const int parts = sample_.block.rows / kFew;
  if (parts < 2 || !(hurdle.share > 0)) return true;
  const double expected = kFew * hurdle.share;
  return sample_.rows.count_within(plane, hurdle.cutoff, trials_ % parts * kFew, kFew) >=
         expected - 2 * std::sqrt(expected * (1 - hurdle.share));
}

std::vector<Search::Candidate> Search::screen(const Criterion& criterion, Effort effort) {
  Rows& rows = sample_.rows;
  const bool adapts = criterion.kind == Kind::consensus;
  // A draw takes about rank^3 operations, and these limits keep the loop to about a second.
  const double affordable = std::max(3e8 / std::pow(rank_ + 1, 3), 10.0);
  const double most = std::min(adapts ? 1e5 : 3e3, affordable);
  double share = adapts ? 0 : std::min(criterion.coverage, 0.5);
  for (const Plane& start : starts_) {
    if (adapts) share = std::max(share, share_within(start, criterion.cutoff));
  }
  std::vector<Candidate> best;
  const auto needed = [&] {
    return std::max<double>(trials_for(share, share > 0.5 ? effort.risk : kRisk), effort.trials);
  };
  double wanted = share > 0 ? needed() : most;
  for (trials_ = 0; trials_ < std::min(wanted, most); ++trials_) {
    elemental_.draw(random_, rank_, sample_.block.rows);
    Plane plane = elemental_.plane();
    const double bound = std::ssize(best) < effort.shortlist ? kInfinity : best.back().score;
    if (!has_a_chance(plane, criterion.hurdle(rows.sizes.count, bound))) continue;
    rows.measure(plane);
    const double score = criterion.screen(rows.sizes, rows.frame.floor(plane), bound);
    const auto place = std::ranges::lower_bound(best, score, {}, &Candidate::score);
    if (!(score < bound) || (place != best.end() && place->score == score)) continue;
    if (adapts && place == best.begin()) {
      plane = refine(sample_, criterion, plane, {3}).plane;
      share = std::max(share, share_within(plane, criterion.cutoff));
      if (share > 0) wanted = needed();
    }
    best.insert(place, {score, std::move(plane)});
    if (std::ssize(best) > effort.shortlist) best.pop_back();
  }
  return best;
}

// A trimmed objective has many local minima close together. Starts a part of the way from the
// best plane to other good ones reach its neighbours.
void Search::shake(Estimate& best, const Criterion& criterion, std::span<const Candidate> others) {
  for (const Candidate& other : others) {
    Plane start = best.plane;
    const double part = (1 + random_.below(8)) / 10.0;
    for (int i = 0; i < start.rows() * start.columns(); ++i) {
      start[0][i] += part * (other.plane[0][i] - start[0][i]);
    }
    Estimate found = refine(sample_, criterion, start, {5});
    if (found.verdict.objective < best.verdict.objective) {
      best = refine(sample_, criterion, found.plane, kToTheEnd);
    }
  }
}

void Search::check_consensus(const Plane& plane, double cutoff) {
  const double share = share_within(plane, cutoff);
  if (share >= 0.5 || (share > 0 && trials_for(share, 0.01) <= trials_)) return;
  std::ostringstream text;
  text.precision(3);
  text << "no fit found: after " << trials_ << " trials the best has " << 100 * share
       << "% of the other rows within the threshold of " << cutoff
       << ", too few to tell it from chance. Raise the threshold, or leave it out";
  throw std::invalid_argument(text.str());
}

bool Search::recentre(Plane& plane, const Verdict& verdict) const {
  const double reach = std::max(verdict.loss.cutoff, 4 * verdict.scale);
  bool moved = false;
  for (const Probe& probe : probes_) moved |= probe.recentre(plane, sample_.block, reach);
  return moved;
}

// If most rows are alike, a plane through them is exact whichever of the others it goes on through.
void Search::check_exact(const Plane& plane, double cutoff) {
  sample_.rows.measure(plane);
  std::vector<double> scratch(sample_.block.padded_rows);
  for (const Probe& probe : probes_) {
    int hits = 0, fitted = 0;
    probe.for_each_hit(sample_.block, scratch.data(), [&](int i, double) {
      ++hits;
      fitted += sample_.rows.sizes.values[i] <= cutoff;
    });
    if (hits < 4 || fitted >= rank_ || 2 * fitted >= hits) continue;
    throw std::invalid_argument(
        "no fit found: most rows are fitted exactly, but leave a coefficient undetermined, as when "
        "they are all zeros. Leave them out, or use method \"ransac\" with a threshold");
  }
}

Estimate Search::run(const Criterion& criterion, Effort effort) {
  std::vector<Estimate> field;
  const std::vector<Candidate> shortlist = screen(criterion, effort);
  for (const Candidate& candidate : shortlist) {
    field.push_back(refine(sample_, criterion, candidate.plane, {2}));
  }
  for (const Plane& start : starts_) field.push_back(refine(sample_, criterion, start, {6}));
  const auto objective = [](const Estimate& estimate) { return estimate.verdict.objective; };
  std::ranges::stable_sort(field, {}, objective);
  field.resize(std::min<std::size_t>(field.size(), effort.finalists));
  for (Estimate& estimate : field) {
    estimate = refine(sample_, criterion, estimate.plane, kToTheEnd);
  }
  // Several planes may each fit enough rows exactly; the one that fits most is meant.
  const auto merit = [&](const Estimate& estimate) {
    const Verdict& verdict = estimate.verdict;
    return verdict.exact ? -share_within(estimate.plane, verdict.loss.cutoff) : verdict.objective;
  };
  Estimate winner = std::move(*std::ranges::min_element(field, {}, merit));
  if (!(winner.verdict.objective < kInfinity)) {
    throw std::invalid_argument("no fit found: the residuals of every candidate overflow");
  }
  if (criterion.kind == Kind::trimmed || criterion.kind == Kind::median) {
    const auto shakes = std::min<std::size_t>(shortlist.size(), effort.shakes);
    shake(winner, criterion, std::span(shortlist).first(shakes));
  }
  if (recentre(winner.plane, winner.verdict)) {
    winner = refine(sample_, criterion, winner.plane, kToTheEnd);
  }
  if (criterion.kind == Kind::consensus) check_consensus(winner.plane, criterion.cutoff);
  if (winner.verdict.exact) check_exact(winner.plane, winner.verdict.loss.cutoff);
  starts_.push_back(winner.plane);
  return winner;
}

}  // namespace gramian::robust
