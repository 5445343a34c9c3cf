// Second passes. Their results are tuples of arrays, so that they pickle as they are.
#include "bindings/common.hpp"
#include "bindings/keys.hpp"
#include "gramian/inference/by_row.hpp"
#include "gramian/inference/level_codes.hpp"
#include "gramian/inference/outer_products.hpp"
#include "gramian/inference/residual_sums.hpp"
#include "gramian/inference/sandwich.hpp"
#include "gramian/numeric/cholesky.hpp"
#include "gramian/numeric/multiply.hpp"
#include "gramian/parallel/interrupt.hpp"

namespace gramian::bindings {
namespace {

using Array = py::array_t<double, py::array::c_style | py::array::forcecast>;
using WindowArrays = std::tuple<Array, Array, Array>;
using GivenDummies = std::tuple<int, int, py::array_t<std::int16_t, py::array::c_style>>;
using ResidualArrays = std::tuple<std::int64_t, double, Array>;

Matrix to_matrix(const Array& array, py::ssize_t columns) {
  if (array.ndim() != 2 || array.shape(1) != columns) throw py::value_error("wrong shape");
  Matrix matrix(array.shape(0), columns);
  std::copy_n(array.data(), array.size(), matrix[0]);
  return matrix;
}

using Omitted = std::optional<std::pair<int, int>>;

// A frame, with the solution that it refers to. Given the place of the dummies that data may omit,
// it is by level; or if `whole`, in the same coordinates for data that has every column.
struct BoundFrame : Frame {
  BoundFrame(py::object solved, Omitted omitted, bool whole)
      : Frame(build(solved, omitted, whole)),
        owner(std::move(solved)),
        omitted(omitted),
        whole(whole) {}
  py::object owner;
  Omitted omitted;
  bool whole;

 private:
  static Frame build(const py::object& solved, Omitted omitted, bool whole) {
    const auto& solution = solved.cast<const Solution&>();
    return unlocked([&] {
      if (!omitted) return Frame(solution);
      const Dummies dummies{omitted->first, omitted->second};
      if (!whole) return Frame(solution, dummies);
      const LevelAxes levels(solution, dummies);
      if (!levels.complete) throw std::invalid_argument("the levels have another rank");
      return Frame(solution, levels.whitener(*solution.moments));
    });
  }
};

using F = const BoundFrame&;
using D = const BoundData&;

void need_targets(F frame, D data) {
  if (data.targets() != frame.targets()) throw py::value_error("the targets differ");
}

const LevelAxes& levels_of(F frame) {
  if (!frame.levels || frame.careful) throw py::value_error("the frame is not by level");
  return *frame.levels;
}

template <class Figure>
auto by_target(Figure figure) {
  return [figure](F frame) {
    std::vector<double> values;
    for (int y = 0; y < frame.targets(); ++y) values.push_back(figure(frame, y));
    return to_array(values);
  };
}

ScoreRule make_rule(F frame, bool whiten, const std::optional<Array>& rotation, int power) {
  ScoreRule rule{whiten, {}, power};
  if (rotation) rule.rotation = to_matrix(*rotation, rule.width(frame));
  return rule;
}

ResidualArrays to_arrays(const ResidualSums& sums) {
  Matrix table(std::ssize(sums.targets), 7);
  for (int y = 0; y < table.rows(); ++y) {
    const auto& [powers, steps, first, last] = sums.targets[y];
    std::ranges::copy(std::array{powers[0], powers[1], powers[2], powers[3], steps, first, last},
                      table[y]);
  }
  return {sums.rows, sums.weight, to_array(table)};
}

ResidualSums from_arrays(const ResidualArrays& arrays) {
  ResidualSums sums{std::get<0>(arrays), std::get<1>(arrays), {}};
  const Matrix table = to_matrix(std::get<2>(arrays), 7);
  for (int y = 0; y < table.rows(); ++y) {
    const double* const v = table[y];
    sums.targets.push_back({{v[0], v[1], v[2], v[3]}, v[4], v[5], v[6]});
  }
  return sums;
}

WindowArrays to_arrays(const WindowSums& sums) {
  return {to_array(sums.products), to_array(sums.head), to_array(sums.tail)};
}

WindowArrays join_windows(const std::vector<WindowArrays>& pieces, int lags, bool close) {
  const auto width = static_cast<int>(std::get<0>(pieces.at(0)).shape(0));
  if (lags < 0 || width < 1) throw py::value_error("wrong shape");
  std::vector<WindowSums> all;
  for (const auto& [products, head, tail] : pieces) {
    all.push_back({to_matrix(products, width), to_matrix(head, width), to_matrix(tail, width)});
    checkpoint(8 * products.size());
  }
  return to_arrays(unlocked([&] {
    WindowSummer summer(width, lags);
    if (close) summer.add_zeros(lags);
    for (const WindowSums& sums : all) summer.add_sums(sums);
    if (close) summer.add_zeros(lags);
    return summer.finish();
  }));
}

template <class Sum>
std::vector<WindowArrays> by_lags(F frame, D data, int lags, Sum sum) {
  need_targets(frame, data);
  if (lags < 0) throw py::value_error("negative lags");
  std::vector<WindowArrays> arrays;
  for (const WindowSums& sums : unlocked(sum)) arrays.push_back(to_arrays(sums));
  return arrays;
}

WindowArrays joined_pairs(const WindowArrays& first, const WindowArrays& second, int lags) {
  const py::ssize_t size = std::get<0>(first).shape(0), width = std::get<1>(first).shape(1);
  const auto read = [&](const WindowArrays& arrays) {
    const auto& [products, head, tail] = arrays;
    WindowSums sums{to_matrix(products, size), to_matrix(head, width), to_matrix(tail, width)};
    if (width < 2 || sums.products.rows() != size || sums.head.rows() != sums.tail.rows() ||
        sums.head.rows() > lags) {
      throw py::value_error("wrong shape");
    }
    return sums;
  };
  WindowSums sums = read(first);
  const WindowSums more = read(second);
  unlocked([&] { join_pairs(sums, more, lags); });
  return to_arrays(sums);
}

template <class Sum>
std::vector<std::pair<Array, Array>> level_squares(F frame, D data, Sum sum) {
  need_targets(frame, data);
  levels_of(frame);
  std::vector<std::pair<Array, Array>> arrays;
  for (const auto& [products, by_level] : unlocked(sum)) {
    arrays.emplace_back(to_array(products), to_array(by_level));
  }
  return arrays;
}

auto squares_by_codes(F frame, D data, const std::vector<GivenDummies>& given, int threads) {
  std::vector<Dummies> categories;
  int end = 0;
  for (const auto& [first, count, which] : given) {
    const auto strays = [most = count](int dummy) { return dummy < -1 || dummy >= most; };
    if (first < end || count < 1 || count > frame.terms() - first || which.size() != data.rows ||
        std::any_of(which.data(), which.data() + which.size(), strays)) {
      throw py::index_error("no such dummy");
    }
    categories.push_back({first, count, which.data()});
    end = first + count;
  }
  return level_squares(frame, data,
                       [&] { return sum_squares_by_codes(frame, data, categories, threads); });
}

py::tuple cluster_sums(F frame, D data, bool whiten, const BoundCoder& coder, int threads) {
  need_targets(frame, data);
  const ScoreRule rule{whiten || frame.levels, {}, 0};
  const py::object zeros = py::module_::import("numpy").attr("zeros");
  Array sums = zeros(py::make_tuple(coder.count(), frame.targets(), rule.width(frame)));
  py::array_t<bool> seen = zeros(coder.count(), "bool");
  double* const values = sums.mutable_data();
  bool* const flags = seen.mutable_data();
  LevelCells cells =
      unlocked([&] { return sum_clusters(frame, data, rule, coder, values, flags, threads); });
  return py::make_tuple(sums, seen, frame.levels ? py::cast(std::move(cells)) : py::none());
}

template <class Write>
py::array_t<double> by_row(D data, std::int64_t size, Write write) {
  py::array_t<double> out({data.rows, size});
  double* const values = out.mutable_data();
  unlocked([&] { write(values); });
  return out;
}

// The weights, or ones, with NaN where a row has no key: a pass that drops rows drops those too.
py::array_t<double> keyed_weights(D data, const BoundCoder& coder) {
  if (coder.rows() != data.rows) throw py::value_error("the lengths differ");
  return by_row(data, 1, [&](double* out) {
    for (std::int64_t row = 0; row < data.rows; ++row) {
      std::int32_t code;
      coder.read(row, 1, &code);
      out[row] = code < 0 ? kNaN : data.weights ? data.weights->at(row).hi : 1;
      checkpoint(50);
    }
  });
}

py::array_t<double> times_transpose(const Array& a, const Array& b, int threads) {
  if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(1)) {
    throw py::value_error("need two matrices with rows of one length");
  }
  const int m = a.shape(0), n = b.shape(0), k = a.shape(1);
  py::array_t<double> product({m, n});
  double* const out = product.mutable_data();
  unlocked([&] { multiply_by_transpose(a.data(), b.data(), out, m, n, k, threads); });
  return product;
}

// For each target, over the first axis of `vectors`, which has the targets as its second.
py::array_t<double> outer_products(const Array& vectors, const std::optional<Array>& rotation,
                                   int threads) {
  if (vectors.ndim() != 3) throw py::value_error("wrong shape");
  const py::ssize_t targets = vectors.shape(1), length = vectors.shape(2);
  const Matrix rows = rotation ? to_matrix(*rotation, length) : Matrix();
  const py::ssize_t width = rotation ? rows.rows() : length;
  py::array_t<double> products({targets, width, width});
  double* out = products.mutable_data();
  unlocked([&] {
    for (py::ssize_t y = 0; y < targets && width > 0; ++y) {
      const auto write = [&](std::int64_t first, const Tile& tile) {
        for (int i = 0; i < tile.rows; ++i) {
          const double* const vector = vectors.data() + ((first + i) * targets + y) * length;
          for (int j = 0; j < length; ++j) tile.column(j)[i] = vector[j];
        }
      };
      const Matrix sums = sum_outer_products(vectors.shape(0), length, write, rows, threads);
      out = std::copy_n(sums[0], width * width, out);
    }
  });
  return products;
}

// v' M^-1 v, over the entries where M's diagonal is positive; NaN unless M is well-conditioned
// there.
double inverse_form(const Array& matrix, const Array& vector, double least_eigenvalue) {
  const auto size = static_cast<int>(vector.size());
  if (matrix.size() != py::ssize_t{size} * size) throw py::value_error("wrong shape");
  return unlocked([&] {
    Symmetric packed(size);
    std::vector<double> scales(size), scaled(size);
    for (int i = 0; i < size; ++i) {
      const double* const row = matrix.data() + std::ptrdiff_t{i} * size;
      std::copy_n(row, i + 1, packed.row(i).hi);
      scales[i] = row[i] > 0 ? 1 / std::sqrt(row[i]) : 0;
      scaled[i] = scales[i] * vector.data()[i];
    }
    const Cholesky cholesky(packed, scales, least_eigenvalue, 0);
    if (!cholesky.well_conditioned()) return kNaN;
    cholesky.forward(scaled);
    return square(euclidean_norm(scaled.data(), size));
  });
}

py::array_t<double> limits(F frame, D data, bool whiten, const std::optional<Array>& middles,
                           const std::optional<Array>& by_level, std::vector<double> unit,
                           std::vector<double> noise, const Array& precisions, int threads) {
  const py::ssize_t targets = frame.targets(), width = ScoreRule{whiten, {}, 0}.width(frame);
  const py::ssize_t table = frame.levels && middles ? (1 + frame.levels->count) * width : 0;
  if ((frame.levels && !whiten) || std::ssize(unit) != targets || std::ssize(noise) != targets ||
      (middles && middles->size() != targets * width * width) ||
      (by_level ? by_level->size() : 0) != targets * table ||
      (precisions.size() != 1 && precisions.size() != data.rows)) {
    throw py::value_error("wrong shape");
  }
  Reach reach{{},
              whiten,
              std::move(unit),
              std::move(noise),
              {precisions.data(), std::size_t(precisions.size())}};
  for (py::ssize_t y = 0; y < targets && middles; ++y) {
    reach.middles.push_back(
        {middles->data() + y * width * width, table > 0 ? by_level->data() + y * table : nullptr});
  }
  return by_row(data, 2 * targets,
                [&](double* out) { measure_limits(frame, data, reach, out, threads); });
}

void bind_passes(py::class_<BoundFrame>& frame_class) {
  frame_class
      .def("sum_residuals",
           [](F frame, D data, int threads) {
             need_targets(frame, data);
             return to_arrays(unlocked([&] { return sum_residuals(frame, data, threads); }));
           })
      .def("sum_windows",
           [](F frame, D data, bool whiten, const std::optional<Array>& rotation, int power,
              int lags, int threads) {
             if (frame.levels) throw py::value_error("windows need every column");
             const ScoreRule rule = make_rule(frame, whiten, rotation, power);
             return by_lags(frame, data, lags,
                            [&] { return sum_windows(frame, data, rule, lags, threads); });
           })
      .def("sum_squares_by_level",
           [](F frame, D data, int power, int threads) {
             return level_squares(
                 frame, data, [&] { return sum_squares_by_level(frame, data, power, threads); });
           })
      .def("sum_squares_by_codes", squares_by_codes)
      .def("sum_pairs_by_level",
           [](F frame, D data, int lags, int threads) {
             levels_of(frame);
             return by_lags(frame, data, lags,
                            [&] { return sum_pairs_by_level(frame, data, lags, threads); });
           })
      .def("sum_clusters", cluster_sums)
      .def("influence",
           [](F frame, D data, int threads) {
             need_targets(frame, data);
             return by_row(data, 1 + 3 * frame.targets(),
                           [&](double* out) { measure_influence(frame, data, out, threads); });
           })
      .def("limits", limits);
}

const Topic topic("inference", [](py::module_& module) {
  py::class_<BoundFrame> frame_class(module, "Frame");
  frame_class
      .def(py::init<py::object, Omitted, bool>(), py::arg("solution"),
           py::arg("omitted") = py::none(), py::arg("whole") = false)
      .def_readonly("solution", &BoundFrame::owner)
      .def_property_readonly("by_level", [](F frame) { return frame.levels.has_value(); })
      .def("level_root", [](F frame) { return to_array(levels_of(frame).root); })
      .def("level_means", [](F frame) { return to_array(levels_of(frame).means); })
      .def("level_gains", [](F frame) { return to_array(levels_of(frame).gains); })
      .def_property_readonly("needs_whitening", [](F frame) { return frame.needs_whitening; })
      .def_property_readonly("careful", [](F frame) { return frame.careful; })
      .def("sigma", [](F frame) { return to_array(frame.sigma); })
      .def("noise", by_target([](F frame, int y) { return frame.noise(y); }))
      .def("shift", by_target(residual_shift))
      .def("axes", [](F frame) { return to_array(frame.plain_axes); })
      .def("mean_row",
           [](F frame) {
             std::vector<double> row(frame.width());
             for (int k = 0; k < frame.width(); ++k) row[k] = frame.plain_axes[k][0];
             return to_array(row);
           })
      .def("explained",
           [](F frame) {
             Matrix rows(frame.targets(), frame.width());
             for (int y = 0; y < rows.rows(); ++y) std::ranges::copy(frame.explained(y), rows[y]);
             return to_array(rows);
           })
      .def(py::pickle(
          [](F frame) {
            return py::tuple(py::make_tuple(frame.owner, frame.omitted, frame.whole));
          },
          [](const py::tuple& state) {
            return BoundFrame(state[0], state[1].cast<Omitted>(), state[2].cast<bool>());
          }));
  bind_passes(frame_class);
  module.def("keyed_weights", keyed_weights);
  module.def("times_transpose", times_transpose);
  module.def("outer_products", outer_products);
  module.def("inverse_form", inverse_form);
  module.def("join_windows", join_windows);
  module.def("join_pairs", joined_pairs);
  module.def("join_residuals", [](const ResidualArrays& first, const ResidualArrays& second) {
    ResidualSums sums = from_arrays(first);
    sums.merge(from_arrays(second));
    return to_arrays(sums);
  });
});

}  // namespace
}  // namespace gramian::bindings
