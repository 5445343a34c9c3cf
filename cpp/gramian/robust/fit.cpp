#include "gramian/robust/fit.hpp"

#include "gramian/robust/gaussian.hpp"
#include "gramian/robust/median_line.hpp"
#include "gramian/robust/noise.hpp"
#include "gramian/robust/search.hpp"
#include "gramian/robust/ties.hpp"

namespace gramian::robust {
namespace {

using Kind = Criterion::Kind;
using Shape = Loss::Shape;

// In scales: where outliers begin. For LTS the custom is the 97.5% point of |noise| instead.
constexpr double kOutlier = 2.5, kTrimmedOutlier = 2.2414;
constexpr int kExactLineRows = 200;
constexpr Stop kFinal{500, 1e-9};

// The raw optimum of a small sample fits its own noise, and understates the scale by this factor.
// The formula is fitted to simulations of Gaussian data, of 5 to 400 rows and 1 to 11 parameters.
double small_sample_factor(const Criterion& criterion, double rows, double h) {
  const double freedom = criterion.rank + (criterion.kind == Kind::median ? 0.5 : 0);
  return std::exp(7 * freedom / rows * (rows - h) / (rows - criterion.rank));
}

class Fitter {
 public:
  Fitter(const Data& data, const Options& options, WeightedRows& all, Subsample& sample,
         Random& random)
      : data_(data),
        options_(options),
        coordinates_(all.coordinates),
        all_(all),
        sample_(sample),
        random_(random),
        rows_(all.sizes.count),
        sampled_(sample.block.rows < rows_) {}

  Result run() {
    result_.rows = rows_;
    switch (options_.method) {
        // clang-format off
      case Method::huber: m_estimate(Shape::huber, kHuber); break;
      case Method::bisquare: m_estimate(Shape::bisquare, kBisquare); break;
      case Method::mm: mm_estimate(); break;
      case Method::lts: trim(Kind::trimmed); break;
      case Method::lmeds: trim(Kind::median); break;
      case Method::ransac: ransac(); break;
        // clang-format on
    }
    return std::move(result_);
  }

 private:
  // Small data has many local optima, and is cheap to search. In wide data a step is dear, and a
  // random draw seldom beats the fixed starts.
  Search::Effort effort() const {
    const int plenty = coordinates_.terms < 2 ? 100 : 200;
    const int least = std::clamp(300 / (coordinates_.terms + 1), 1, 12);
    const int shortlist =
        std::max(least, plenty * 75 / std::max(sample_.block.rows, 75) * least / 12);
    return {std::max(200, 3 * shortlist), shortlist, std::min(3 + shortlist / 20, shortlist),
            shortlist - 1};
  }

  void m_estimate(Shape shape, double tuning) {
    const Criterion criterion{Kind::rescaled, shape, tuning};
    std::optional<Solution> plain = plain_fit(sample_);
    Hyperplane start = coordinates_.plane_of(*plain);
    if (shape == Shape::huber) {
      const Stop stop{kFinal.steps, sampled_ ? 1e-2 : kFinal.tolerance};
      start = reweight(sample_.rows(), criterion, start, stop, &*plain).plane;
    } else if (sampled_) {
      // The start picks the local minimum, so it is least squares on all the rows.
      plain = reweight(all_, {Kind::rescaled, Shape::hard, kAbsurd}, start, {0}).solution;
      if (plain) start = coordinates_.plane_of(*plain);
    }
    if (plain && plain->moments->rows == rows_) design_ = std::move(plain);
    Estimate last = finish(criterion, start, kFinal, all_.wide() ? &design() : nullptr);
    if (const double dust = 1e4 * coordinates_.jitter(last.plane);
        shape == Shape::huber && !last.assessment.exact && last.assessment.scale < dust) {
      // A scale that sinks slowly stops short of 0, where its steps are lost in the rounding.
      const Criterion near{Kind::fixed, Shape::hard, 100 * last.assessment.scale};
      last = finish(criterion, reweight(all_, near, last.plane, {1}).plane);
    }
    if (last.assessment.exact) {
      // The scale can reach 0 while a category is still on its way to its median.
      Search search(sample_, random_);
      if (search.recentre(last.plane, last.assessment)) last = finish(criterion, last.plane);
      if (last.assessment.exact) search.check_exact(last.plane, last.assessment.loss.cutoff);
    }
    result_.scale = last.assessment.scale;
    if (const auto scale = scale_for_ties(last.plane, smooth_threshold(last.assessment))) {
      result_.scale = *scale;
      last = finish({Kind::fixed, shape, tuning * *scale}, last.plane);
    }
    result_.raw_params = result_.solution->params;
    describe_smooth(last.assessment, false);
    if (last.assessment.exact) return;
    result_.objective = all_.sizes.influence(last.assessment.loss).loss * square(tuning);
  }

  // Yohai (1987). The scale's error is the square of the S-estimate's, which may stop early.
  void mm_estimate() {
    Search search(sample_, random_);
    const Criterion criterion{.kind = Kind::smooth, .rank = search.rank()};
    const Estimate raw = reweight(all_, criterion, search.run(criterion, effort()).plane,
                                  {kFinal.steps, sampled_ ? 1e-4 : 1e-9});
    record(raw);
    result_.scale = raw.assessment.scale;
    const auto finish_from = [&](const Hyperplane& start) {
      return finish({Kind::fixed, Shape::bisquare, kFinalBisquare * result_.scale}, start);
    };
    Estimate last = finish_from(raw.plane);
    if (const auto scale = scale_for_ties(last.plane, smooth_threshold(last.assessment))) {
      result_.scale = *scale;
      last = finish_from(last.plane);
    }
    describe_smooth(last.assessment, true);
  }

  void trim(Kind kind) {
    Search search(sample_, random_);
    const Criterion criterion = covering(kind, search.rank());
    result_.h = criterion.covered(rows_);
    const bool small_line = coordinates_.intercept && coordinates_.terms == 1 &&
                            coordinates_.targets == 1 && !data_.weights && rows_ <= kExactLineRows;
    if (kind == Kind::median && small_line) {
      search.add_start(least_median_line(sample_.block, static_cast<int>(result_.h)));
    }
    const Estimate raw = reweight(all_, criterion, search.run(criterion, effort()).plane,
                                  {kFinal.steps, sampled_ ? 1e-3 : 0});
    record(raw);
    const double cutoff = threshold(criterion, raw.assessment, rows_);
    // The textbook reweights once. Large data goes on, to shed what the subsample left in the fit.
    if (sampled_ || raw.assessment.exact) return settle_inliers(cutoff, raw.plane);
    if (const auto scale = scale_for_ties(raw.plane, cutoff)) {
      return settle_inliers(outlier_radius() * *scale, raw.plane);
    }
    const auto trimmed = static_cast<double>(rows_ - result_.h) / (rows_ - criterion.rank);
    describe_inliers(finish({Kind::fixed, Shape::hard, cutoff}, raw.plane, {0}).assessment,
                     trimmed);
    result_.converged = raw.converged;
  }

  // Fischler and Bolles (1981). A bad candidate's own scale would make every row its inlier, so
  // the default threshold comes from a search that needs none.
  void ransac() {
    Search::Effort quick{20, 4, 2, 0};
    Search search(sample_, random_);
    Criterion criterion{.kind = Kind::consensus, .cutoff = options_.threshold};
    Estimate raw;
    if (criterion.cutoff == 0) {
      const Criterion first = covering(Kind::trimmed, search.rank());
      raw = search.run(first, sampled_ ? quick : Search::Effort{100, 10, 3, 0});
      criterion.cutoff = threshold(first, raw.assessment, sample_.block.rows);
      quick.risk = 1;  // That search has looked for a majority already.
    }
    if (criterion.cutoff > 0) raw = search.run(criterion, quick);
    // The default threshold has a majority behind it already.
    if (options_.threshold > 0) search.check_consensus(raw.plane, criterion.cutoff);
    record(raw);
    settle_inliers(criterion.cutoff, raw.plane);
    result_.objective = criterion.judge(all_.sizes, result_.threshold).objective;
  }

  Criterion covering(Kind kind, int rank) const {
    const std::int64_t usual =
        kind == Kind::trimmed ? (rows_ + rank + 1) / 2 : rows_ / 2 + (rank + 1) / 2;
    if (options_.h > 0 && (options_.h <= rank || options_.h > rows_)) {
      throw std::invalid_argument("h must be from " + std::to_string(rank + 1) + " to " +
                                  std::to_string(rows_) + ", the number of rows, not " +
                                  std::to_string(options_.h));
    }
    const auto h = static_cast<double>(options_.h > 0 ? options_.h : usual);
    return {.kind = kind, .coverage = h / static_cast<double>(rows_), .rank = rank};
  }

  // The radius outside which Gaussian noise is as rare as it is beyond kOutlier in one dimension.
  double outlier_radius() const {
    const double reach = options_.method == Method::lts ? kTrimmedOutlier : kOutlier;
    return coordinates_.targets == 1
               ? reach
               : radius_holding(probability_within(reach, 1), coordinates_.targets);
  }

  double threshold(const Criterion& criterion, const Assessment& assessment,
                   std::int64_t rows) const {
    if (options_.threshold > 0) return options_.threshold;
    const int k = coordinates_.targets;
    const auto n = static_cast<double>(rows), h = static_cast<double>(criterion.covered(rows));
    const double radius = radius_holding(h / (n + 1), k);
    const double variance = criterion.kind == Kind::median
                                ? assessment.objective / square(radius)
                                : assessment.objective / (h * k * variance_within(radius, k));
    return outlier_radius() * std::sqrt(variance) * small_sample_factor(criterion, n, h);
  }

  void record(const Estimate& raw) {
    result_.raw_params = coordinates_.params_of(raw.plane);
    result_.objective = raw.assessment.objective;
  }

  // A fit of all the rows under their own weights, for what it tells of the design.
  const Solution& design() {
    if (!design_) design_ = all_.solve_design();
    return *design_;
  }

  // Its solution goes to the result.
  Estimate finish(const Criterion& criterion, const Hyperplane& start, Stop stop = kFinal,
                  const Solution* guide = nullptr) {
    Estimate last = reweight(all_, criterion, start, stop, guide);
    if (!last.solution || last.solution->df_resid() < 1) {
      throw std::invalid_argument(
          options_.threshold > 0
              ? "no fit found: no more rows are within the threshold than it takes to determine one"
              : "no fit found: the " + std::to_string(rows_) +
                    " rows are too few for this method, "
                    "which ends up passing through some of them and ignoring the rest");
    }
    all_.publish(last.assessment.loss);
    result_.solution = std::move(last.solution);
    result_.steps = last.steps;
    result_.converged = last.converged;
    return last;
  }

  // Empty unless the plane that was last measured rests on ties in y. A threshold that the user
  // gave stands, and one or two rows off a constant are outliers beyond doubt.
  std::optional<double> scale_for_ties(const Hyperplane& plane, double threshold) {
    if (options_.threshold > 0 || rows_ - all_.sizes.within(threshold).first <= 2) return {};
    return scale_beyond_ties(sample_, plane, threshold);
  }

  // Least squares on the rows within `cutoff` of their own fit. It is 0 for an exact one.
  void settle_inliers(double cutoff, const Hyperplane& start) {
    Estimate last = finish({Kind::fixed, Shape::hard, cutoff}, start);
    if (const auto scale = scale_for_ties(last.plane, last.assessment.loss.cutoff)) {
      last = finish({Kind::fixed, Shape::hard, outlier_radius() * *scale}, last.plane);
    }
    describe_inliers(last.assessment, 0);
  }

  // `trimmed` is as in Selection.
  void describe_inliers(const Assessment& assessment, double trimmed) {
    const double cutoff = assessment.loss.cutoff;
    const Solution& solution = *result_.solution;
    result_.threshold = cutoff;
    result_.covariance_root = solution.covariance_root();
    result_.df_resid = solution.df_resid();
    double variance = 0;
    for (int y = 0; y < coordinates_.targets; ++y) {
      result_.deviation.push_back(std::sqrt(solution.scale(y)));
      variance += solution.scale(y) / coordinates_.targets;
    }
    if (assessment.exact || variance == 0) return;
    // The inliers lack the tails of the noise. This restores them, unless the cut is a deep one.
    for (int round = 0; round < 10; ++round) {
      const double radius = round == 0 ? outlier_radius() : cutoff / result_.scale;
      const double kept =
          variance_within(std::clamp(radius, 0.8 * outlier_radius(), 1e3), coordinates_.targets);
      result_.scale = std::sqrt(variance / kept);
    }
    const double crowding = solution.rank / static_cast<double>(rows_);
    const double factor =
        cuts_into_noise()
            ? kNaN
            : selection_factor({cutoff / result_.scale, coordinates_.targets, crowding, trimmed});
    for (double& deviation : result_.deviation) deviation *= factor;
  }

  // Whether so many rows lie just beyond the user's threshold that chance has chosen the inliers.
  bool cuts_into_noise() const {
    const double cutoff = options_.threshold;
    return cutoff > 0 &&
           all_.sizes.within(2 * cutoff).first > 1.2 * all_.sizes.within(cutoff).first;
  }

  double smooth_threshold(const Assessment& assessment) const {
    return assessment.exact ? assessment.loss.cutoff : kOutlier * result_.scale;
  }

  // With `weighted` the design's Gram matrix is taken under the final weights, so that rejected
  // leverage points lend no precision.
  void describe_smooth(const Assessment& assessment, bool weighted) {
    const int rank = result_.solution->rank;
    result_.df_resid = static_cast<double>(rows_ - rank);
    // Nor may a category whose rows were all rejected have a standard error.
    weighted = weighted || assessment.exact || design().rank > rank;
    result_.covariance_root = (weighted ? *result_.solution : design()).covariance_root();
    result_.threshold = smooth_threshold(assessment);
    result_.deviation = {
        assessment.exact ? 0 : smooth_deviation(all_.sizes, assessment.loss, rank, weighted)};
  }

  const Data& data_;
  const Options& options_;
  const Coordinates& coordinates_;
  WeightedRows& all_;
  Subsample& sample_;
  Random& random_;
  const std::int64_t rows_;
  const bool sampled_;  // Whether the subsample is only a part of the rows.
  std::optional<Solution> design_;
  Result result_;
};

}  // namespace

Result fit(Data data, const Options& options, Workspace space, Flags flags) {
  const Census census(data, options.threads);
  const int parameters = (options.degree > 0 ? options.degree : data.terms()) + options.intercept;
  if (census.rows <= parameters) {
    throw std::invalid_argument(
        "too few rows: a robust fit of " + std::to_string(parameters) +
        " parameters needs more rows than that, but has " + std::to_string(census.rows) +
        (census.rows < data.rows ? " that are complete and of positive weight" : ""));
  }
  Random random(options.seed);
  const int wanted = std::max(1500, std::min(30 * parameters, 2000 + 10 * parameters));
  RowNumbers drawn = draw_rows(census, wanted, random);
  Excerpt excerpt(data, drawn, options.threads);
  const Coordinates coordinates(excerpt, options.intercept, options.degree, options.threads);
  data.basis = excerpt.basis = coordinates.basis;
  const auto sample = complete_subsample(data, census, coordinates, std::move(excerpt),
                                         std::move(drawn), random, options.threads);
  WeightedRows all(data, census, coordinates, space, options.threads);
  Result result = Fitter(data, options, all, *sample, random).run();
  all.sizes.mark(result.threshold, flags);
  return result;
}

}  // namespace gramian::robust
