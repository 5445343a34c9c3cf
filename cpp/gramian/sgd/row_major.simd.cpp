#include "gramian/sgd/row_major.hpp"

#include "gramian/base/lane_sums.hpp"
#include "gramian/input/strides.hpp"

namespace gramian::GRAMIAN_TARGET {
namespace {

// Rows are taken a group at a time, so that one load of a column's numbers serves several.
constexpr int kGroup = kLanes == 8 ? 8 : 4;

template <class T, bool Packed>
class Group {
 public:
  // Past the tile's end, where the weights are 0, the last row stands in.
  GRAMIAN_INLINE Group(const sgd::Slab& x, int first, int rows)
      : shifts_(x.shifts), width_(x.width), step_(Packed ? std::ptrdiff_t{sizeof(T)} : x.step) {
    unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE {
      rows_[i] = x.values.data + (first + i < rows ? first + i : rows - 1) * x.values.stride;
    });
    const std::ptrdiff_t bytes = x.width < 512 ? x.width * (step_ < 0 ? -step_ : step_) : 0;
    ahead_ = bytes ? (1 + 1024 / bytes) * kGroup * x.values.stride : step_ < 0 ? -768 : 768;
  }

  // visit(j, the shifted values of columns j on, row by row). The last batch overlaps the one
  // before it, so that nothing beyond the view is read, and has zeros there.
  template <bool Prefetch, class Visit>
  GRAMIAN_INLINE void for_each_batch(Visit visit) const {
    const auto run = [&](std::ptrdiff_t j, auto keep) GRAMIAN_LAMBDA_INLINE {
      const WideBatch shift = load(shifts_ + j);
      Batch values[kGroup];
      unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE {
        const std::byte* const from = rows_[i] + j * (Packed ? std::ptrdiff_t{sizeof(T)} : step_);
        if (Prefetch) prefetch<1>(from, ahead_);
        if (Prefetch && !Packed) prefetch<1>(from, ahead_ + kLanes / 2 * step_);
        const Batch stored = Packed ? Batch(Packet<T, kLanes>::read(from)) : gather<T>(from, step_);
        values[i] = keep((stored - shift.hi) - shift.lo);
      });
      visit(j, values);
    };
    int j = 0;
    for (; j + kLanes <= width_; j += kLanes) {
      run(j, [](Batch value) GRAMIAN_LAMBDA_INLINE { return value; });
    }
    if (j == width_) return;
    static constexpr double kPlaces[kMaxLanes]{0, 1, 2, 3, 4, 5, 6, 7};
    const auto fresh = load(kPlaces) >= Batch(j + kLanes - width_);
    run(width_ - kLanes,
        [&](Batch value) GRAMIAN_LAMBDA_INLINE { return xsimd::select(fresh, value, Batch(0.0)); });
  }

 private:
  const std::byte* rows_[kGroup];
  WideIn shifts_;
  int width_;
  std::ptrdiff_t step_;
  std::ptrdiff_t ahead_;  // To a later group of short rows, or further along a long one.
};

template <class T, bool Packed>
void survey_typed(const sgd::Slab x, const Tile rest, const sgd::DeviationArrays out) {
  for (int first = 0; first < rest.rows; first += kGroup) {
    Batch roots[kGroup];
    unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE { roots[i] = rest.column(0)[first + i]; });
    const auto add = [&](std::ptrdiff_t j, Batch* values) GRAMIAN_LAMBDA_INLINE {
      Batch sum(0.0), squared(0.0), peak(0.0), entries(0.0);
      unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE {
        const Batch value = roots[i] * values[i];
        sum = xsimd::fma(roots[i], value, sum);
        squared = xsimd::fma(value, value, squared);
        peak = xsimd::max(peak, xsimd::abs(value));
        entries += Batch(value != Batch(0.0));
      });
      store(out.sums + j, load(out.sums + j) + sum);
      store(out.squares + j, load(out.squares + j) + squared);
      store(out.peaks + j, xsimd::max(load(out.peaks + j), peak));
      store(out.entries + j, load(out.entries + j) + entries);
    };
    Group<T, Packed>(x, first, rest.rows).template for_each_batch<true>(add);
  }
}

template <class T, bool Packed>
double slope_typed(const sgd::Slab x, const Tile rest, const double* coef, bool with_y,
                   double* gradient) {
  Batch loss(0.0);
  for (int first = 0; first < rest.rows; first += kGroup) {
    const Group<T, Packed> group(x, first, rest.rows);
    Batch fitted[kGroup];
    unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE { fitted[i] = 0.0; });
    group.template for_each_batch<true>([&](std::ptrdiff_t j, Batch* values) GRAMIAN_LAMBDA_INLINE {
      const Batch slopes = load(coef + j);
      unrolled<kGroup>([&](int i) GRAMIAN_LAMBDA_INLINE {
        fitted[i] = xsimd::fma(values[i], slopes, fitted[i]);
      });
    });
    double pulls[kGroup];
    unrolled<kGroup / kLanes>([&](auto part) GRAMIAN_LAMBDA_INLINE {
      const int row = first + part * kLanes;
      const Batch root = load(rest.column(0) + row);
      const Batch y = with_y ? load(rest.column(1) + row) : Batch(0.0);
      const Batch residual = xsimd::select(root == Batch(0.0), Batch(0.0),
                                           root * add_lanes<part * kLanes>(fitted) - y);
      loss = xsimd::fma(residual, residual, loss);
      store(pulls + part * kLanes, root * residual);
    });
    const auto add = [&](std::ptrdiff_t j, Batch* values) GRAMIAN_LAMBDA_INLINE {
      Batch sum(0.0);
      unrolled<kGroup>(
          [&](int i) GRAMIAN_LAMBDA_INLINE { sum = xsimd::fma(values[i], Batch(pulls[i]), sum); });
      store(gradient + j, load(gradient + j) + sum);
    };
    group.template for_each_batch<false>(add);
  }
  return xsimd::reduce_add(loss);
}

void survey(const sgd::Slab& x, const Tile& rest, sgd::DeviationArrays out) {
  const auto of_floats = x.step == 4 ? survey_typed<float, true> : survey_typed<float, false>;
  const auto of_doubles = x.step == 8 ? survey_typed<double, true> : survey_typed<double, false>;
  (x.single ? of_floats : of_doubles)(x, rest, out);
}

double slope(const sgd::Slab& x, const Tile& rest, const double* coef, bool with_y,
             double* gradient) {
  const auto of_floats = x.step == 4 ? slope_typed<float, true> : slope_typed<float, false>;
  const auto of_doubles = x.step == 8 ? slope_typed<double, true> : slope_typed<double, false>;
  return (x.single ? of_floats : of_doubles)(x, rest, coef, with_y, gradient);
}

}  // namespace

const sgd::RowMajorKernels row_major_kernels{survey, slope};

}  // namespace gramian::GRAMIAN_TARGET
