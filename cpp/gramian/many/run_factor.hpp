// The work that the windows of a run share. Only *.simd.cpp files include this.
//
// Let the shared rows have the normal equations A b = c, with A = R'R, and let a window add the
// rows U with targets y. With z = inv(R') c, V = inv(R') U' and W = inv(R) V, Woodbury's identity
// gives its
//   parameters   inv(R) z + W a,   where (I + V'V) a = y - V'z;
//   ssr          that of the shared rows + (y - V'z)' a;
//   inverse      inv(A) - W inv(I + V'V) W'.
// V, W and V'V are found for all of a run's extra rows at once. A window takes consecutive ones,
// so neighbouring windows fill a register's lanes.
//
// Errors are estimated as in certainty.hpp, with the shared rows' inverse, which is the larger.
// K there bounds the greatest eigenvalue of the scaled inverse; with many columns its Frobenius
// norm F is a much closer bound. Rounding in V, W and V'V makes that (F + H) (1 + H), where H is
// the greatest entry on the diagonal of V'V.
#pragma once

#include "gramian/base/interrupt.hpp"
#include "gramian/many/certainty.hpp"
#include "gramian/many/update_kernels.hpp"

namespace gramian::GRAMIAN_TARGET {

using Index = std::ptrdiff_t;

// Rows that are worked on together, so that sums in progress hide the latency of FMA.
constexpr int kRows = 4;

GRAMIAN_INLINE Index aligned(Index column) { return column / kLanes * kLanes; }

struct Grid {
  double* at;
  Index stride;

  GRAMIAN_INLINE double* operator[](Index row) const { return at + row * stride; }
};

// Calls take(row, column, products) with the dot products of kRows columns of a matrix, from `left`
// on, and its columns [begin, end).
template <int Count = kRegisters / 8, class Take>
GRAMIAN_INLINE void cross(const double* matrix, Index stride, Index depth, Index left, Index begin,
                          Index end, Take take) {
  for (; begin + Count * kLanes <= end; begin += Count * kLanes) {
    Batch sums[kRows * Count];
    for (Batch& sum : sums) sum = Batch(0.0);
    for (Index k = 0; k < depth; ++k) {
      const double* const row = matrix + k * stride;
      unrolled<kRows * Count>([&](int s) GRAMIAN_LAMBDA_INLINE {
        sums[s] = plus_product(sums[s], Batch(row[left + s / Count]),
                               load(row + begin + s % Count * kLanes));
      });
    }
    unrolled<kRows * Count>(
        [&](int s) GRAMIAN_LAMBDA_INLINE { take(s / Count, begin + s % Count * kLanes, sums[s]); });
  }
  if constexpr (Count > 1) cross<Count - 1>(matrix, stride, depth, left, begin, end, take);
}

class RunFactor {
 protected:
  RunFactor(const ManyModel& model, const RunOfWindows& run, Arena& arena)
      : model_(model),
        run_(run),
        q_(model.parameters()),
        more_(run.shape.windows - 1),
        width_(run.shape.width),
        extras_(run.shape.extras),
        first_(q_ / kMaxLanes * kMaxLanes),
        inverse_(width_ + extras_) {
    const auto grid = [&](Index rows, Index stride) {
      return Grid{arena.take<double>(rows * stride), stride};
    };
    const Index height = RunShape::padded(q_), columns = inverse_ - first_;
    tableau_ = grid(height, (inverse_ + height) | kMaxLanes);
    inverse_of_a_ = grid(height, height);
    solved_ = grid(height, columns);
    gram_ = grid(columns, columns);
    band_ = grid(run.shape.lanes + 2 * kRows, extras_);
    residuals_ = grid(model.targets, extras_);
    scale_ = arena.take<double>(width_);
    variance_ = arena.take<double>(height);
  }

  // False if no window could be certain, even when refined. Statistics are not refined.
  bool prepare() {
    if (!factor() || !bound_errors()) return false;
    relate_extras();
    drift_ = worst_rounding<double>(run_.chain) * (condition_ + leverage_) * (1 + leverage_);
    return drift_ < (model_.stats ? kTolerance : 1e-3);
  }

  double sum(Index i, Index j) const { return run_.sums.hi[i * width_ + j]; }
  const double* extra(Index entry) const { return run_.extras.hi + entry * extras_; }
  const double* w_row(Index j) const { return solved_[j] + (width_ - first_); }
  Index m_row() const { return run_.shape.entries - first_; }  // In gram_.

  const ManyModel& model_;
  const RunOfWindows run_;
  const int q_;       // Parameters.
  const Index more_;  // A window's extra rows.
  const Index width_, extras_;
  // The tableau's columns: one at or before the first target's, and where I begins.
  const Index first_, inverse_;
  Grid tableau_{};
  Grid inverse_of_a_{};        // Its lower triangle.
  Grid solved_{}, gram_{};     // inv(R) X and X'X, for the columns X from first_ to inverse_.
  Grid band_{};                // [kRows + d][i] is entry (i + d, i) of I + V'V.
  Grid residuals_{};           // y - V'z, a row for each target.
  double *scale_, *variance_;  // e^2 and v.
  double condition_ = 0, norm_ = 0, leverage_ = 0;  // K, F and H.
  double drift_ = 0;  // The most that a window's inverse may be off, relatively.

 private:
  // Takes the tableau [A c m U' I] to inv(R') times that. The intercept is m'b + y's shift.
  bool factor() {
    const Index height = RunShape::padded(q_);
    for (Index i = 0; i < height; ++i) {
      double* const row = tableau_[i];
      for (Index j = aligned(i); j < inverse_ + height; j += kLanes) {
        store(row + j, i >= q_ || j >= inverse_ ? Batch(0.0)
                       : j < width_             ? load(run_.sums.hi + i * width_ + j)
                                                : load(extra(i) + (j - width_)));
      }
      if (i >= q_) continue;
      if (i >= model_.intercept) row[i] += model_.ridge;
      if (model_.intercept) row[run_.shape.entries] = i == 0 ? 1 : -run_.shifts.hi[i - 1];
      row[inverse_ + i] = 1;
    }
    for (Index i = 0; i < q_; i += kRows) {
      const Index end = inverse_ + RunShape::padded(static_cast<int>(i) + kRows);
      const Grid rows{tableau_[i], tableau_.stride};
      cross(tableau_.at, rows.stride, i, i, aligned(i), end,
            [=](int r, Index j, Batch products)
                GRAMIAN_LAMBDA_INLINE { store(rows[r] + j, load(rows[r] + j) - products); });
      for (Index r = 0; r < kRows && i + r < q_; ++r) {
        double pivot = rows[r][i + r], above[kRows];
        for (Index k = 0; k < r; ++k) pivot -= square(above[k] = rows[k][i + r]);
        if (!(pivot > 0)) return false;
        const Batch scale(1 / __builtin_sqrt(pivot));
        for (Index j = aligned(i); j < end; j += kLanes) {
          Batch rest = load(rows[r] + j);
          for (Index k = 0; k < r; ++k)
            rest = plus_product(rest, Batch(-above[k]), load(rows[k] + j));
          store(rows[r] + j, rest * scale);
        }
      }
      checkpoint(kRows * i * end);
    }
    return true;
  }

  // False unless the rank is full beyond doubt, and no sum overflowed or underflowed.
  bool bound_errors() {
    for (Index j = 0; j < width_; ++j) scale_[j] = 0;
    for (Index j = 0; j < run_.shape.entries; ++j) {
      Batch squares(0.0);
      for (Index i = 0; i < extras_; i += kLanes)
        squares += load(extra(j) + i) * load(extra(j) + i);
      scale_[j] = sum(j, j) + xsimd::reduce_add(squares) + (j < q_ ? model_.ridge : 0);
      if (!(sum(j, j) > kLeastSum && scale_[j] < kGreatestSum)) return false;
    }
    Batch norm(0.0);
    for (Index i = 0; i < q_; i += kRows) {
      cross(tableau_[i] + inverse_, tableau_.stride, q_ - i, i, 0, aligned(i + kRows - 1) + kLanes,
            [&](int r, Index j, Batch entries) GRAMIAN_LAMBDA_INLINE {
              const Batch scaled = (entries * scale_[i + r]) * (entries * load(scale_ + j));
              norm += j < aligned(i) ? 2.0 * scaled : scaled;
              store(inverse_of_a_[i + r] + j, entries);
            });
      checkpoint(kRows * i * q_);
    }
    norm_ = __builtin_sqrt(xsimd::reduce_add(norm));
    double blur = condition_ = 0;
    for (Index j = 0; j < run_.shape.entries; ++j) {
      if (j < q_) condition_ += (variance_[j] = inverse_of_a_[j][j]) * scale_[j];
      if (j < model_.intercept) continue;
      const Index k = j - model_.intercept;
      const double uncentred = 2 * (scale_[j] + scale_[0] * run_.shifts.hi[k] * run_.shifts.hi[k]);
      if (!(uncentred < kGreatestSum)) return false;
      if (j < q_) blur += variance_[j] * 4 * square(run_.rounding[k]) * uncentred;
    }
    return blur < kGreatestBlur;
  }

  // Finds inv(R) [z V], V'V and y - V'z.
  void relate_extras() {
    const auto put_in = [](Grid rows) {
      return [=](int r, Index j, Batch products)
                 GRAMIAN_LAMBDA_INLINE { store(rows[r] + j, products); };
    };
    const Index columns = inverse_ - first_, v = width_ - first_;
    for (Index i = 0; i < q_; i += kRows) {
      cross(tableau_[i] + first_, tableau_.stride, q_ - i, columns + i, 0, columns,
            put_in({solved_[i], columns}));
    }
    for (Index i = 0; i < columns; i += kRows) {
      cross(tableau_.at + first_, tableau_.stride, q_, i, aligned(i), columns,
            put_in({gram_[i], columns}));
    }
    if (model_.intercept) variance_[0] = gram_[m_row()][m_row()];
    for (Index i = 0; i < extras_; ++i) {
      const double* const row = gram_[v + i] + v + i;
      for (Index d = -kRows; d < more_ + kRows; ++d) {
        band_[kRows + d][i] = d < 0 || i + d >= extras_ ? 0 : row[d] + (d == 0);
      }
      if (row[0] > leverage_) leverage_ = row[0];
      for (Index y = q_; y < run_.shape.entries; ++y) {
        residuals_[y - q_][i] = extra(y)[i] - gram_[y - first_][v + i];
      }
    }
    checkpoint(q_ * q_ * columns);
  }
};

}  // namespace gramian::GRAMIAN_TARGET
