// Three methods, from quickest to surest: plain sums, plain sums of decorrelated variables, and
// careful sums. A sample of the rows says which to start with. The sums of all the rows are then
// judged for themselves, so a misleading sample costs time, and never digits.
#include "gramian/moments/accumulate.hpp"

#include "gramian/base/random.hpp"
#include "gramian/input/excerpt.hpp"
#include "gramian/moments/accuracy.hpp"
#include "gramian/moments/few_rows.hpp"
#include "gramian/moments/parents.hpp"
#include "gramian/moments/rough_factor.hpp"
#include "gramian/moments/shifts.hpp"
#include "gramian/moments/underflow.hpp"

namespace gramian {
namespace {

// Up to this many products the careful kernel costs no more than testing the fast one's result.
constexpr double kAlwaysCareful = 1.2e4;
// From this many terms on, fewer rows than that are quicker to solve by rows.
constexpr int kKeepRowsFrom = 16;
// Fewer rows are quicker to sum carefully than to choose parents for.
constexpr int kDecorrelateFrom = 1500;
// The slacks with which parents are chosen: the second where the first is not enough.
constexpr double kLooseSlack = 3, kTightSlack = 1.5;

// One row from each of some equal stretches, so that sorted and periodic data show their variety.
// Empty where the sample would be a large part of the data.
std::vector<std::int64_t> sample_rows(const Data& data) {
  const std::int64_t count =
      3 * data.terms() + std::clamp<std::int64_t>(data.rows / 512, 128, 2048);
  const std::int64_t stretch = data.rows / count;
  if (stretch < 8) return {};
  std::vector<std::int64_t> rows(count);
  Random random(0);
  for (std::int64_t i = 0; i < count; ++i) rows[i] = i * data.rows / count + random.below(stretch);
  // Shifts come from the first rows, and must be central in a sample of trending data too.
  for (int i = 0; i < 16; ++i) std::swap(rows[i], rows[(2 * i + 1) * count / 32]);
  return rows;
}

// A sample that saw many terms only as zeros saw others in a row or two, and a few of those are
// often collinear by chance. A whole set of dummies is no chance.
bool may_be_collinear_by_chance(const Moments& guide, int threads) {
  const std::vector<double> scales = unit_scales(guide);
  const auto unseen = std::count(scales.begin(), scales.begin() + guide.terms, 0.0);
  if (unseen <= 1 + guide.terms / 32) return false;
  const RoughFactor factor(guide, scales, kLeastEigenvalue, threads, guide.terms);
  const auto matters = [](double slope) { return std::abs(slope) > 0.03; };
  return std::ranges::all_of(factor.cholesky().skipped(), [&](int term) {
    return std::ranges::count_if(factor.regress(term).slopes, matters) <= 8;
  });
}

// Of an unweighted sample. Dummies that it saw only as zeros would be left out of the parents of
// the others, and the careful kernel sums counts and dummies almost as quickly as the fast one.
bool has_unseen_dummies(const Moments& guide) {
  int counts = 0, constants = 0;
  for (int j = 0; j < guide.variables(); ++j) {
    const double squares = guide.cross.diagonal(j).hi;
    const Wide sum = guide.mean[j] * guide.weight;
    const bool whole = std::abs((sum - Wide{std::rint(sum.hi)}).hi) < 1e-18;
    counts += whole && squares < 1e10 * guide.weight.hi;
    constants += squares == 0;
  }
  return constants > 0 && counts >= 0.8 * guide.variables();
}

SumMethod careful_method(const Moments& guide, int threads) {
  return {Precision::careful, careful_shifts(guide, threads)};
}

// For data whose plain sums will not do.
SumMethod better_method(const Data& data, const Moments& guide, double slack, int threads) {
  std::optional<Decorrelation> decorrelation = choose_parents(data, guide, slack, threads);
  if (!decorrelation) return careful_method(guide, threads);
  if (decorrelation->empty()) return {};
  WideArray shifts = central_shifts(guide);
  for (const Substitution& step : decorrelation->substitutions) shifts.set(step.variable, {});
  return {Precision::fast, std::move(shifts), std::move(*decorrelation)};
}

bool is_finite(const Moments& moments) {
  for (int j = 0; j < moments.variables(); ++j) {
    if (!(moments.cross.diagonal(j).hi < Moments::kLargest)) return false;
  }
  return true;
}

struct Attempt {
  Moments moments;
  bool good;  // Otherwise the moments are only a guide to a better method.
};

Attempt attempt(const Data& data, const SumMethod& method, double margin, int threads,
                const Reweigh& reweigh = nullptr) {
  PassSums sums = sum_rows(data, method, threads, reweigh);
  if (method.precision == Precision::careful) {
    const bool good = method.shifts.size() == 0 || shifts_were_central(sums, threads);
    return {std::move(sums.moments), good};
  }
  const Decorrelation& decorrelation = method.decorrelation;
  if (decorrelation.empty()) {
    sums.moments.check_overflow();
    const bool good = keeps_digits(sums, margin, threads);
    return {std::move(sums.moments), good};
  }
  Moments moments = decorrelation.restore(sums.moments);
  const bool good = decorrelation.was_exact(data, moments, sums.largest_row) &&
                    keeps_digits(sums, decorrelation, moments, margin, threads);
  return {std::move(moments), good};
}

SumMethod method_for_sample(const Data& sample, int threads) {
  // A sample of few rows for each term understates the eigenvalues (Marchenko and Pastur, 1967).
  const double margin = 1.2 * (1 - std::sqrt(1.0 * sample.terms() / sample.rows));
  const auto [guide, good] = attempt(sample, {}, margin, threads);
  if (good || guide.rows < 2 * guide.terms + 16) return {};
  if (may_be_collinear_by_chance(guide, threads)) return {};
  if (!sample.weights && has_unseen_dummies(guide)) return careful_method(guide, threads);
  for (const double slack : {kLooseSlack, kTightSlack}) {
    SumMethod method = better_method(sample, guide, slack, threads);
    if (method.precision == Precision::careful || attempt(sample, method, margin, threads).good)
      return method;
  }
  return careful_method(guide, threads);
}

SumMethod first_method(const Data& data, int threads) {
  const double products = static_cast<double>(data.rows) * count_pairs(data);
  if (products <= kAlwaysCareful || data.rows <= 1 + data.terms()) return {Precision::careful};
  const std::vector<std::int64_t> rows = sample_rows(data);
  if (rows.empty()) return {};
  try {
    return method_for_sample(Excerpt(data, rows, threads), threads);
  } catch (const BadValue&) {
    return {};  // The pass over all the rows will report the first fault.
  }
}

Moments sum_accurately(const Data& data, int threads, const Reweigh& reweigh) {
  SumMethod method = first_method(data, threads);
  for (bool first = true;; first = false) {
    Attempt result = attempt(data, method, 1, threads, reweigh);
    if (result.good) return std::move(result.moments);
    if (method.precision == Precision::careful || !is_finite(result.moments)) {
      method = {Precision::careful};
    } else if (first && data.rows >= kDecorrelateFrom) {
      method = better_method(data, result.moments, kTightSlack, threads);
    } else {
      method = careful_method(result.moments, threads);
    }
  }
}

}  // namespace

Moments accumulate_roughly(const Data& data, int threads) {
  Moments moments = sum_rows(data, {}, threads).moments;
  moments.check_overflow();
  mark_underflow(data, threads, moments);
  return moments;
}

Moments accumulate(const Data& data, int threads, const Reweigh& reweigh) {
  const bool few_rows = data.terms() >= kKeepRowsFrom && data.rows <= data.terms();
  std::optional<Moments> kept =
      few_rows && !data.basis && !reweigh ? keep_rows(data, threads) : std::nullopt;
  Moments moments = kept ? std::move(*kept) : sum_accurately(data, threads, reweigh);
  moments.check_overflow();
  mark_underflow(data, threads, moments);
  return moments;
}

}  // namespace gramian
