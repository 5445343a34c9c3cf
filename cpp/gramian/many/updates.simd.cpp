// Solves the windows of a run, one in each lane, as run_factor.hpp derives.
//
// Refinement finds c - A b in double-double and solves for a correction in the same way. The
// estimate of the error then holds with the size of the correction.
#include "gramian/base/interrupt.hpp"
#include "gramian/many/run_factor.hpp"
#include "gramian/many/run_sums.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// take(i, the sum that add(sum, i, k) makes of start(i) and `depth` terms k), for i < count.
template <class Number, class Start, class Add, class Take>
GRAMIAN_INLINE void sum_rows(Index count, Index depth, Start start, Add add, Take take) {
  for (Index i = 0; i < count; i += kRows) {
    Number sums[kRows];
    unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE {
      sums[r] = make<Number>(start(i + r < count ? i + r : i));
    });
    for (Index k = 0; k < depth; ++k) {
      unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE {
        sums[r] = add(sums[r], i + r < count ? i + r : i, k);
      });
    }
    unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE {
      if (i + r < count) take(i + r, sums[r]);
    });
  }
}

template <class Add, class Take>
GRAMIAN_INLINE void sum_rows(Index count, Index depth, Add add, Take take) {
  sum_rows<Batch>(count, depth, [](Index) GRAMIAN_LAMBDA_INLINE { return Batch(0.0); }, add, take);
}

class RunSolver : RunFactor {
 public:
  RunSolver(const ManyModel& model, const RunOfWindows& run, Arena arena)
      : RunFactor(model, run, arena),
        lower_(arena.take<Batch>((more_ + 2 * kRows + model.targets + q_) * more_)),
        reciprocal_(arena.take<Batch>(more_)),
        params_(arena.take<Batch>(q_)),
        gradient_(arena.take<Batch>(q_)),
        correction_(arena.take<Batch>(q_)),
        misses_(arena.take<WideBatch>(more_)),
        spread_(arena.take<double>(width_)) {}

  bool solve() {
    if (!prepare()) return false;
    for (Index j = 0; j < width_; j += kLanes) store(spread_ + j, xsimd::sqrt(load(scale_ + j)));
    for (Index first = 0; first < run_.shape.windows; first += kLanes) solve_windows(first);
    return true;
  }

 private:
  double* figure(Index f, Index first) const { return run_.sheet + f * run_.shape.lanes + first; }
  Batch* lower(Index row) const { return lower_ + row * more_; }

  // Makes kRows rows of `lower` from `row` on: those of L, where L L' = I + V'V, or else of
  // inv(L) times some vectors. Entry j of the r-th is entry(r, j) at first.
  template <class Entry>
  GRAMIAN_INLINE void eliminate(Index row, Entry entry) {
    for (Index j = 0; j < more_ && j < row + kRows; ++j) {
      Batch rest[kRows];
      unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE { rest[r] = entry(r, j); });
      for (Index k = 0; k < j; ++k) {
        const Batch factor = -lower(j)[k];
        unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE {
          rest[r] = plus_product(rest[r], factor, lower(row + r)[k]);
        });
      }
      unrolled<kRows>([&](int r) GRAMIAN_LAMBDA_INLINE {
        if (row + r == j) reciprocal_[j] = 1.0 / xsimd::sqrt(rest[r]);
      });
      unrolled<kRows>([&](int r)
                          GRAMIAN_LAMBDA_INLINE { lower(row + r)[j] = rest[r] * reciprocal_[j]; });
    }
  }

  Batch sum_of_squares(const Batch* values) const {
    Batch squares(0.0);
    for (Index k = 0; k < more_; ++k) squares = plus_product(squares, values[k], values[k]);
    return squares;
  }

  // A window in each lane.
  void solve_windows(Index first) {
    for (Index row = 0; row < more_; row += kRows) {
      eliminate(row, [&](int r, Index j) GRAMIAN_LAMBDA_INLINE {
        return load(band_[kRows + row + r - j] + first + j);
      });
    }
    const Index vectors = model_.targets + (model_.stats ? q_ : 0);
    for (Index row = 0; row < vectors; row += kRows) {
      const double* from[kRows];
      for (Index r = 0; r < kRows; ++r) {
        const Index k = row + r < vectors ? row + r : 0;
        from[r] = first + (k < model_.targets    ? residuals_[k]
                           : k == model_.targets ? gram_[m_row()] + (width_ - first_)  // m'W
                                                 : w_row(k - model_.targets));
      }
      eliminate(more_ + row,
                [&](int r, Index j) GRAMIAN_LAMBDA_INLINE { return load(from[r] + j); });
    }
    Mask certain(true);
    for (Index y = 0; y < model_.targets; ++y) certain = certain & regress(y, first);
    store(figure(ManyModel::kStatus, first),
          select(certain, Batch(static_cast<double>(FitStatus::ok)),
                 Batch(static_cast<double>(FitStatus::doubtful))));
    checkpoint(kLanes * more_ * more_ * (more_ + vectors));
  }

  // Given inv(L) r, calls take(j, entry j of W inv(I + V'V) r).
  template <class Take>
  GRAMIAN_INLINE void spread(Batch* a, Index first, Take take) const {
    for (Index j = more_ - 1; j >= 0; --j) {
      const Batch found = a[j] = a[j] * reciprocal_[j];
      for (Index k = 0; k < j; ++k) a[k] = plus_product(a[k], -found, lower(j)[k]);
    }
    const auto add = [&](Batch sum, Index j, Index k) GRAMIAN_LAMBDA_INLINE {
      return plus_product(sum, a[k], load(w_row(j) + first + k));
    };
    sum_rows(q_, more_, add, take);
  }

  Batch size_of(const Batch* b) const {
    Batch size(0.0);
    for (Index j = 0; j < q_; ++j) size += b[j] * scale_[j] * b[j];
    return size;
  }

  // gradient_ = c - A b, for each lane's own window.
  void find_gradient(Index target, Index first) {
    const auto entry = [&](Index j, Index k) GRAMIAN_LAMBDA_INLINE {
      return load(run_.extras + (j * extras_ + first + k));
    };
    const auto shared = [&](Index i, Index j)
                            GRAMIAN_LAMBDA_INLINE { return broadcast(run_.sums[i * width_ + j]); };
    // No entry of a row passes e, and no residual or fitted value, nor their norm, `bound`.
    Batch bound(spread_[target]);
    for (Index j = 0; j < q_; ++j) bound += spread_[j] * xsimd::abs(params_[j]);
    const Batch row_bias = 4.0 * bound;
    const auto bias = [&](Index i) GRAMIAN_LAMBDA_INLINE { return spread_[i] * row_bias; };
    sum_rows<WideBatch>(
        more_, q_, [&](Index) GRAMIAN_LAMBDA_INLINE { return row_bias; },
        [&](WideBatch sum, Index k, Index j)
            GRAMIAN_LAMBDA_INLINE { return plus_biased(sum, entry(j, k), params_[j]); },
        [&](Index k, WideBatch fitted) {
          misses_[k] = entry(target, k) - unbiased(fitted, row_bias);
        });
    sum_rows<WideBatch>(
        q_, q_, bias,
        [&](WideBatch sum, Index i, Index j)
            GRAMIAN_LAMBDA_INLINE { return plus_biased(sum, shared(i, j), params_[j]); },
        [&](Index i, WideBatch fitted) {
          WideBatch rest = shared(i, target) - unbiased(fitted, bias(i));
          if (i >= model_.intercept) rest -= exact_product(Batch(model_.ridge), params_[i]);
          gradient_[i] = rest.hi;
          correction_[i] = rest.lo;
        });
    sum_rows<WideBatch>(
        q_, more_, bias,
        [&](WideBatch sum, Index j, Index k)
            GRAMIAN_LAMBDA_INLINE { return plus_biased(sum, entry(j, k), misses_[k]); },
        [&](Index j, WideBatch own) {
          gradient_[j] = (WideBatch{gradient_[j], correction_[j]} + unbiased(own, bias(j))).hi;
        });
    checkpoint(20 * kLanes * q_ * q_);
  }

  // correction_ = the window's inverse times gradient_. `a` is scratch space.
  void find_correction(Batch* a, Index first) {
    sum_rows(
        more_, q_,
        [&](Batch sum, Index k, Index j) GRAMIAN_LAMBDA_INLINE {
          return plus_product(sum, gradient_[j], load(w_row(j) + first + k));
        },
        [&](Index k, Batch sum) { a[k] = sum; });
    for (Index j = 0; j < more_; ++j) {
      for (Index k = 0; k < j; ++k) a[j] = plus_product(a[j], -a[k], lower(j)[k]);
      a[j] *= reciprocal_[j];
    }
    spread(a, first, [&](Index j, Batch sum) { correction_[j] = -sum; });
    sum_rows(
        q_, q_,
        [&](Batch sum, Index i, Index j) GRAMIAN_LAMBDA_INLINE {
          return plus_product(sum, gradient_[j],
                              Batch(j < i ? inverse_of_a_[i][j] : inverse_of_a_[j][i]));
        },
        [&](Index i, Batch sum) { correction_[i] += sum; });
  }

  Mask regress(Index y, Index first) {
    const Index target = q_ + y, params = ManyModel::kParams + y * q_;
    Batch* const a = lower(more_ + y);
    const Batch added_ssr = sum_of_squares(a);
    spread(a, first, [&](Index j, Batch sum) { params_[j] = sum + solved_[j][target - first_]; });
    const Batch size = scale_[target] + size_of(params_);
    const double growth = (norm_ + leverage_) * (1 + leverage_);
    Batch unsure = xsimd::sqrt(size);
    for (Index j = 0; j < q_; ++j) store(figure(params + j, first), params_[j]);
    Batch constant = params_[0] + run_.shifts.hi[model_.terms + y];
    if (run_.sums.lo) {
      find_gradient(target, first);
      find_correction(a, first);
      unsure = xsimd::sqrt(size_of(correction_)) +
               (8 + q_) * kUnit<double> * __builtin_sqrt(growth) * unsure;
      for (Index j = 0; j < q_; ++j) store(figure(params + j, first), params_[j] + correction_[j]);
      WideBatch exact =
          broadcast(run_.shifts[model_.terms + y]) + exact_sum(params_[0], correction_[0]);
      for (Index j = 1; j < q_; ++j) {
        exact -= exact_sum(params_[j], correction_[j]) * broadcast(run_.shifts[j - 1]);
      }
      constant = exact.hi;
    } else {
      for (Index j = 1; j < q_; ++j) constant -= params_[j] * run_.shifts.hi[j - 1];
    }
    if (model_.intercept) store(figure(params, first), constant);
    store(figure(model_.first_remainder() + y, first),
          model_.intercept ? find_remainder(y, first) : Batch(0.0));
    const Batch moved =
        __builtin_sqrt(likely_rounding_squared<double>(run_.chain) * growth) / kTolerance * unsure;
    Mask certain = size < Batch(kGreatestSum);
    for (Index j = 0; j < q_; ++j) {
      const Batch b = load(figure(params + j, first));
      certain = certain & (moved * __builtin_sqrt(variance_[j]) < xsimd::abs(b));
    }
    return model_.stats ? certain & put_statistics(y, first, added_ssr, size) : certain;
  }

  // Once target y's params are written.
  Batch find_remainder(Index y, Index first) const {
    const auto shift = [&](int j) GRAMIAN_LAMBDA_INLINE { return broadcast(run_.shifts[j]); };
    const Batch remainder =
        remainder_of(figure(ManyModel::kParams + y * q_, first), run_.shape.lanes, model_.terms,
                     model_.terms + static_cast<int>(y), shift,
                     run_.sums.lo ? params_[0] + correction_[0] : params_[0]);
    const double least = kNegligibleShare * __builtin_sqrt(scale_[q_ + y] / sum(0, 0));
    return select(xsimd::abs(remainder) > Batch(least), remainder, Batch(0.0));
  }

  // Of a model with an intercept and no penalty.
  Mask put_statistics(Index y, Index first, Batch added_ssr, Batch size) const {
    const auto window_sum = [&](Index i, Index j) {
      Batch own(0.0);
      for (Index k = first; k < first + more_; ++k) own += load(extra(i) + k) * load(extra(j) + k);
      return own + sum(i, j);
    };
    const Index target = q_ + y;
    const Batch ssr = (sum(target, target) - gram_[target - first_][target - first_]) + added_ssr;
    const Batch y_sum = window_sum(0, target);
    const Batch total = window_sum(target, target) - y_sum / window_sum(0, 0) * y_sum;
    store(figure(model_.first_rsquared() + y, first), (total - ssr) / total);
    const double worst = worst_rounding<double>(run_.chain) * (1 + leverage_) / kTolerance;
    const Batch freedom = load(figure(ManyModel::kNobs, first)) - static_cast<double>(q_);
    Mask certain = (worst * size < xsimd::min(ssr, total - ssr)) & (freedom > Batch(0.0));
    const Batch sigma = xsimd::sqrt(ssr / freedom);
    for (Index j = 0; j < q_; ++j) {
      const Batch variance = variance_[j] - sum_of_squares(lower(more_ + model_.targets + j));
      certain = certain & (Batch(drift_ / kTolerance * variance_[j]) < variance);
      store(figure(model_.first_bse() + y * q_ + j, first), sigma * xsimd::sqrt(variance));
    }
    return certain;
  }

  Batch *const lower_, *const reciprocal_, *const params_, *const gradient_, *const correction_;
  WideBatch* const misses_;
  double* const spread_;  // e.
};

bool solve(const ManyModel& model, const RunOfWindows& run) {
  return RunSolver(model, run, Arena(run.scratch)).solve();
}

}  // namespace

const UpdateKernels update_kernels{stage, add, solve};

}  // namespace gramian::GRAMIAN_TARGET
