// Solves a fit in each SIMD lane, and says which of the answers are certain.
// Only *.simd.cpp files include this.
#pragma once

#include "gramian/input/element.hpp"
#include "gramian/many/certainty.hpp"
#include "gramian/many/lane_factor.hpp"
#include "gramian/solve/system.hpp"
#include "gramian/streams/summary.hpp"

namespace gramian::GRAMIAN_TARGET {

// The commonest model, which is worth a solver that is compiled for it alone.
GRAMIAN_INLINE bool is_line(const ManyModel& model) {
  return model.terms == 1 && model.targets == 1 && model.intercept && model.ridge == 0;
}

template <class Number, bool Line>
class LaneSolver {
 public:
  static constexpr int kVariables = LaneFactor<Number, Line>::kVariables;

  GRAMIAN_INLINE LaneSolver(const ManyModel& model, Arena& arena)
      : model_(model),
        factor_(model, arena),
        mean_(arena, variables()),
        centred_(arena, variables()),
        vector_(arena, variables()),
        scale_(arena, variables()),
        variance_(arena, variables()) {}

  GRAMIAN_INLINE int terms() const { return factor_.terms(); }
  GRAMIAN_INLINE int variables() const { return factor_.variables(); }

  // sum(k) is the k-th sum, which was rounded at most `chain` times. Figure f goes to
  // out + f * stride. With a halflife, `count` is the sum of the rows' discounts.
  template <class Sum>
  GRAMIAN_INLINE void solve(Sum sum, const WideBatch* shifts, double chain, double* out,
                            std::ptrdiff_t stride, const Batch* count = nullptr) {
    take_counts(sum, chain);
    if (count) {
      const Mask remembered = *count >= Batch(kLeastCount);
      rows_ = select(remembered, rows_, zero());
      nobs_ = select(remembered, model_.frequency ? nobs_ : *count, zero());
    }
    Mask certain(true);
    about_mean_ = Mask(true);
    if (seeks_constant() && ridge() > 0) certain = find_unpenalised_constant(sum, shifts);
    centre(sum, shifts, ridge());
    certain = certain & factor(ridge());
    if (seeks_constant() && ridge() == 0) certain = certain & find_constant();
    for (int y = terms(); y < variables(); ++y) {
      certain = certain & regress(y, out, stride);
      store(out + (model_.first_remainder() + y - terms()) * stride,
            intercept() ? find_remainder(y, sum, shifts, out, stride) : zero());
    }
    put_status(certain, out, stride);
  }

  // Takes the sums of rows that the next fits all hold, with at most `more` others. Rows only lower
  // the inverse's diagonal, which is half the work of a wide fit; and without statistics it serves
  // only to bound errors. So if these rows are many and well conditioned, theirs is used for all.
  template <class Sum>
  GRAMIAN_INLINE void bound_variances(Sum sum, const WideBatch* shifts, double chain, int more) {
    bounded_ = false;
    if (model_.stats || terms() < 4 || more < 8) return;
    take_counts(sum, chain);
    const Mask no_fit = rows_ < Batch(static_cast<double>(model_.least_rows() - more));
    if (!xsimd::all(no_fit | (rows_ >= Batch(2.0 * terms() + more)))) return;
    centre(sum, shifts, ridge());
    const Mask full_rank = factor(ridge());
    bounded_ = xsimd::all(no_fit | (full_rank & in_range_));
  }

 private:
  static constexpr double kFloor = System::kFloor;

  GRAMIAN_INLINE bool intercept() const { return Line || model_.intercept; }
  GRAMIAN_INLINE double ridge() const { return Line ? 0 : model_.ridge; }
  GRAMIAN_INLINE int parameters() const { return terms() + intercept(); }
  GRAMIAN_INLINE static Batch zero() { return Batch(0.0); }
  GRAMIAN_INLINE static Number number(double value) { return make<Number>(Batch(value)); }
  GRAMIAN_INLINE Number* row(int i) { return factor_.row(i); }
  // Without an intercept, R^2 is about the mean only if the terms span a constant.
  GRAMIAN_INLINE bool seeks_constant() const { return !intercept() && model_.stats; }

  template <class Sum>
  GRAMIAN_INLINE void take_counts(Sum sum, double chain) {
    rows_ = high(sum(sum_count(variables()) - 1));
    weight_ = sum(0);
    nobs_ = model_.frequency ? high(weight_) : rows_;
    const Batch roundings = xsimd::min(rows_, Batch(chain));
    likely_squared_ = likely_rounding_squared<Number>(roundings);
    worst_ = worst_rounding<Number>(roundings);
  }

  // Forms the normal equations: about the means with an intercept, and else about 0.
  template <class Sum>
  GRAMIAN_INLINE void centre(Sum sum, const WideBatch* shifts, double penalty) {
    per_weight_ = number(1) / weight_;
    in_range_ = high(weight_) > Batch(kLeastSum);
    tame_ = Mask(kCareful<Number>);
    Number* const offsets = vector_.at;
    for (int i = 0; i < variables(); ++i) {
      const int k = triangle(i + 1);
      const Number total = sum(k);
      offsets[i] = total * per_weight_;
      const Number mean = mean_.at[i] = make<Number>(shifts[i].hi, shifts[i].lo) + offsets[i];
      for (int j = 0; j <= i; ++j) row(i)[j] = plus_product(sum(k + 1 + j), -total, offsets[j]);
      centred_.at[i] = row(i)[i];
      const Batch shifted = high(sum(k + 1 + i));
      const Batch uncentred = shifted + high(weight_) * high(mean) * high(mean);
      const Mask constant = (shifted == zero()) & (high(total) == zero());
      const Batch scale = intercept() ? shifted : uncentred;
      in_range_ =
          in_range_ & (constant | (shifted > Batch(kLeastSum))) & (uncentred < Batch(kGreatestSum));
      tame_ = tame_ & (constant | (scale < 1e3 * high(centred_.at[i])));
      scale_.at[i] = scale;
      if (!intercept()) {
        in_range_ = in_range_ & ((high(mean) == zero()) | (uncentred > Batch(kLeastSum)));
        const Number moment = weight_ * mean;
        for (int j = 0; j <= i; ++j) row(i)[j] = plus_product(row(i)[j], moment, mean_.at[j]);
      }
      if (penalty > 0 && i < terms()) {
        row(i)[i] = row(i)[i] + number(penalty);
        scale_.at[i] += penalty;
      }
    }
  }

  // The sum of (b_j e_j)^2 over the terms.
  GRAMIAN_INLINE Batch size_of(const Number* b) const {
    Batch size = zero();
    for (int j = terms() - 1; j >= 0; --j) size += high(b[j]) * scale_.at[j] * high(b[j]);
    return size;
  }

  // The square of Moments::noise.
  GRAMIAN_INLINE Batch noise(int j) const {
    const Batch mean = high(mean_.at[j]);
    return 4 * square(model_.rounding[j]) * (high(centred_.at[j]) + high(weight_) * mean * mean);
  }

  // Returns where the rank is full beyond doubt.
  GRAMIAN_INLINE Mask factor(double penalty) {
    Mask positive(true);
    deficient_ = Mask(false);
    factor_.factor([&](int j, Batch pivot) GRAMIAN_LAMBDA_INLINE {
      const Mask vanishes = tame_ & (xsimd::abs(pivot) <= 0.1 * kFloor * high(centred_.at[j]));
      positive = positive & (pivot > zero());
      deficient_ = deficient_ | (scale_.at[j] == zero()) | vanishes;
    });
    if (!bounded_) factor_.find_inverse_diagonal(variance_.at);
    Batch blur = zero();
    condition_ = zero();
    for (int j = 0; j < terms(); ++j) {
      condition_ += variance_.at[j] * scale_.at[j];
      blur += variance_.at[j] * noise(j);
    }
    if (intercept()) {
      for (int j = 0; j < terms(); ++j) vector_.at[j] = mean_.at[j];
      intercept_variance_ = high(per_weight_) + high(factor_.forward(vector_.at));
    }
    // Past 1e16 a Solution may find the fit ill-conditioned, and must have its say.
    return positive & ((blur < Batch(kGreatestBlur)) | Mask(penalty > 0)) &
           (worst_ * condition_ < Batch(kTolerance)) & (condition_ < Batch(1e16));
  }

  template <class Sum>
  GRAMIAN_INLINE Mask find_unpenalised_constant(Sum sum, const WideBatch* shifts) {
    centre(sum, shifts, 0);
    const Mask full_rank = factor(0);
    return full_rank & find_constant();
  }

  // Sets about_mean_ where the terms span a constant, by regressing the column of ones on them as
  // System::spans_constant does. Returns where that is certain.
  GRAMIAN_INLINE Mask find_constant() {
    Number* const b = vector_.at;
    for (int j = 0; j < terms(); ++j) b[j] = weight_ * mean_.at[j];
    const Batch left = high(weight_ - factor_.forward(b));
    factor_.backward(b);
    const Batch error = 16.0 * worst_ * (high(weight_) + size_of(b));
    Batch tolerance = error + kFloor * high(weight_);
    Mask constant(false);
    for (int j = 0; j < terms(); ++j) {
      tolerance += high(b[j]) * noise(j) * high(b[j]);
      constant = constant | (high(centred_.at[j]) == zero());
    }
    about_mean_ = (left <= error) | (rows_ <= Batch(terms()));
    return (left > 100.0 * tolerance) |
           (about_mean_ & (tame_ | (constant & Mask(kCareful<Number>))));
  }

  // Writes the figures of variable y's fit, and returns where they are certain.
  GRAMIAN_INLINE Mask regress(int y, double* out, std::ptrdiff_t stride) {
    Number* const b = row(y);
    Number explained = factor_.forward(b);
    factor_.backward(b);
    const Batch size = scale_.at[y] + size_of(b);
    const Batch moved = likely_squared_ * size * xsimd::max(condition_, Batch(1.0));
    const int first = (y - terms()) * parameters() + intercept();
    Mask certain(true);
    const auto put = [&](int j, Batch value, Batch variance) GRAMIAN_LAMBDA_INLINE {
      const Batch error = moved * variance;
      certain = certain & (error < square(kTolerance) * value * value);
      if (kCareful<Number> && ridge() == 0) {  // No more than rounding is left of it.
        value = select(value * value < 16.0 * error, zero(), value);
      }
      store(out + (ManyModel::kParams + first + j) * stride, value + 0.0);
    };
    Number constant = mean_.at[y];
    for (int j = 0; j < terms(); ++j) {
      put(j, high(b[j]), variance_.at[j]);
      constant = plus_product(constant, -b[j], mean_.at[j]);
    }
    if (intercept()) put(-1, high(constant), intercept_variance_);
    if (model_.stats) {
      for (int j = 0; j < terms() && ridge() > 0; ++j) {
        explained = plus_product(explained, number(ridge()) * b[j], b[j]);
      }
      certain = certain & put_statistics(y, explained, size, first, out, stride);
    }
    // A Solution has no more digits to offer than tame sums do, and a constant y has no error.
    return (certain | tame_ | (scale_.at[y] == zero())) & (size < Batch(kGreatestSum));
  }

  // Follows `regress`. It is worked out only where the offsets are large enough to leave one.
  template <class Sum>
  GRAMIAN_INLINE Batch find_remainder(int y, Sum sum, const WideBatch* shifts, const double* out,
                                      std::ptrdiff_t stride) {
    const double* const params = out + (ManyModel::kParams + (y - terms()) * parameters()) * stride;
    Batch offset = zero();
    for (int j = 0; j < terms(); ++j) offset += xsimd::abs(high(row(y)[j]) * high(mean_.at[j]));
    const Mask matters = offset * offset * high(weight_) >
                         square(kNegligibleShare / kUnit<double>) * high(centred_.at[y]);
    if (!xsimd::any(matters)) return zero();
    Batch level = high(sum(triangle(y + 1)));
    for (int j = 0; j < terms(); ++j) {
      level -= load(params + (1 + j) * stride) * high(sum(triangle(j + 1)));
    }
    const auto shift = [&](int j) GRAMIAN_LAMBDA_INLINE { return shifts[j]; };
    level *= high(per_weight_);
    return select(matters, remainder_of(params, stride, terms(), y, shift, level), zero());
  }

  // As `regress`, for bse and R^2. `first` is the place of y's first coefficient among the
  // parameters.
  GRAMIAN_INLINE Mask put_statistics(int y, Number explained, Batch size, int first, double* out,
                                     std::ptrdiff_t stride) {
    const Number* const b = row(y);
    const Number left = b[y] - explained;
    const Mask interpolates = (rows_ <= Batch(parameters())) & Mask(ridge() == 0);
    Mask exact = interpolates;
    if constexpr (kCareful<Number>) {
      Batch spread = high(centred_.at[y]);
      for (int j = 0; j < terms(); ++j) spread += high(b[j]) * high(centred_.at[j]) * high(b[j]);
      exact = exact | (high(left) <= kFloor * spread + 4.0 * worst_ * size);
    }
    const Batch ssr = select(exact, zero(), high(left));
    const Batch freedom = nobs_ - static_cast<double>(parameters());
    const Mask estimable = (freedom > zero()) & Mask(ridge() == 0);
    const Batch sigma = select(estimable, xsimd::sqrt(ssr / freedom), Batch(kNaN));
    double* const bse = out + (model_.first_bse() + first) * stride;
    if (intercept()) store(bse - stride, sigma * xsimd::sqrt(intercept_variance_));
    for (int j = 0; j < terms(); ++j) store(bse + j * stride, sigma * xsimd::sqrt(variance_.at[j]));

    const Batch total = select(about_mean_, high(centred_.at[y]), high(b[y]));
    Batch ess = high(explained);
    Batch least = ssr;  // Of the figures that are differences.
    if (!intercept()) {
      ess = select(about_mean_, high(centred_.at[y] - left), ess);
      least = xsimd::min(ssr, xsimd::abs(ess));
    }
    if (ridge() == 0) ess = xsimd::max(ess, zero());
    const Batch rsquared = select(exact, Batch(1.0), ess / total);
    store(out + (model_.first_rsquared() + y - terms()) * stride,
          select(total > zero(), rsquared, Batch(kNaN)));
    return interpolates | (worst_ * size < kTolerance * least);
  }

  // Writes the status and nobs, and NaN for the other figures of a fit that is not ok.
  GRAMIAN_INLINE void put_status(Mask certain, double* out, std::ptrdiff_t stride) const {
    const Mask no_fit = (rows_ < Batch(static_cast<double>(model_.least_rows()))) |
                        (deficient_ & in_range_ & Mask(ridge() == 0));
    const Mask ok = certain & in_range_ & ~no_fit;
    const auto code = [](FitStatus status) { return Batch(static_cast<double>(status)); };
    store(out + ManyModel::kStatus * stride,
          select(ok, code(FitStatus::ok),
                 select(no_fit, code(FitStatus::no_fit), code(FitStatus::doubtful))));
    store(out + ManyModel::kNobs * stride, nobs_);
    if (xsimd::all(ok)) return;
    for (int f = ManyModel::kParams; f < model_.figures(); ++f) {
      store(out + f * stride, select(ok, load(out + f * stride), Batch(kNaN)));
    }
  }

  const ManyModel& model_;
  LaneFactor<Number, Line> factor_;
  LaneArray<Number, kVariables> mean_, centred_;   // `centred_` is the sum of squares about it.
  LaneArray<Number, kVariables> vector_;           // Scratch.
  LaneArray<Batch, kVariables> scale_, variance_;  // e^2 and v, as in certainty.hpp.
  Number weight_{}, per_weight_{};
  Batch rows_{}, nobs_{}, condition_{}, intercept_variance_{};
  Batch likely_squared_{}, worst_{};  // Of u.
  Mask in_range_{};                   // No sum overflowed or underflowed.
  Mask tame_{};           // The sums are double-doubles, and centring costs them at most 3 digits.
  Mask deficient_{};      // The rank is short beyond doubt.
  Mask about_mean_{};     // R^2 measures y about its mean.
  bool bounded_ = false;  // variance_ holds upper bounds, which fits leave alone.
};

}  // namespace gramian::GRAMIAN_TARGET
