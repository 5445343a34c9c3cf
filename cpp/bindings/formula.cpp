// What formulas do with a view: cut it, read it to form products, polynomials and splines, and
// sum it by level; and which rows their fits can predict.
#include "bindings/common.hpp"
#include "gramian/bases/calendar.hpp"
#include "gramian/bases/estimable.hpp"
#include "gramian/bases/recurrence.hpp"
#include "gramian/bases/splines.hpp"
#include "gramian/input/tile_reader.hpp"
#include "gramian/moments/levels.hpp"

namespace gramian::bindings {
namespace {

View slice(py::handle source, std::int64_t begin, std::int64_t end) {
  View view = view_of(source);
  if (begin < 0 || end < begin || end > view.rows) throw py::index_error("no such rows");
  for (Column& column : view.columns) column = column.slice(begin, end);
  view.rows = end - begin;
  return view;
}

// One column, with NaN where it is missing, and a read-only view if it is one of floats already.
// Float32 stays so: its rounding decides the rank.
py::object floats(py::handle source) {
  const View view = view_of(source);
  if (view.columns.size() != 1) throw py::value_error("need one column");
  if (const Column& column = view.columns[0]; column.plain_floats()) {
    const Strided& values = column.segments[0].values;
    const py::dtype type(column.type == Type::f32 ? "float32" : "float64");
    py::array same(type, {view.rows}, {values.stride}, values.data, source);
    // Arrow's memory is immutable, and may be mapped so.
    py::detail::array_proxy(same.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
    return same;
  }
  const Data data{view.rows, view.columns, {}, {}, {}, true};
  py::array_t<double> values(view.rows);
  double* const out = values.mutable_data();
  unlocked([&] {
    TileReader(data).for_each_tile(0, data.rows, [&](const Tile& tile, std::int64_t first) {
      const double *kept = tile.column(0), *numbers = tile.column(1);
      for (int i = 0; i < tile.rows; ++i) out[first + i] = kept[i] != 0 ? numbers[i] : kNaN;
    });
  });
  if (data.x[0].type == Type::f32) return values.attr("astype")("float32");
  return values;
}

using ShortCodes = py::array_t<std::int16_t, py::array::c_style>;
using Doubles = py::array_t<double, py::array::c_style>;

// Each category is its codes, the number of its levels, and the term that is its slope or -1.
Moments with_levels(const BoundData& data,
                    const std::vector<std::tuple<ShortCodes, int, int>>& given, int threads) {
  if (given.empty()) throw py::value_error("need a category");
  std::vector<Category> categories;
  for (const auto& [codes, levels, slope] : given) {
    categories.push_back({std::span(codes.data(), codes.size()), levels, slope});
  }
  return unlocked([&] { return accumulate_with_levels(data, categories, threads); });
}

// `count` rows as long as x, which write(x, out) fills.
template <class Write>
py::array_t<double> basis_at(const Doubles& x, py::ssize_t count, Write write) {
  py::array_t<double> basis({count, x.size()});
  const std::span<const double> values(x.data(), x.size());
  double* const out = basis.mutable_data();
  unlocked([&] { write(values, out); });
  return basis;
}

std::vector<Step> steps_of(const std::vector<double>& alpha, const std::vector<double>& norms2) {
  if (alpha.empty() || norms2.size() < alpha.size()) throw py::value_error("too few norms");
  std::vector<Step> steps;
  for (std::size_t k = 0; k < alpha.size(); ++k) {
    steps.push_back({alpha[k], k > 0 && norms2[k - 1] != 0 ? norms2[k] / norms2[k - 1] : 0});
  }
  return steps;
}

// x has been shifted by `shift`, which is added back without rounding the centres to its size.
Orthogonal learn_orthogonal(const Doubles& x, double shift, int steps, int threads) {
  if (steps < 1) throw py::value_error("need a step");
  const std::span<const double> values(x.data(), x.size());
  Orthogonal found = unlocked([&] { return orthogonal_on(values, steps, threads); });
  if (shift == 0) return found;
  for (Step& step : found.steps) step.centre += found.origin;
  return {shift, found.steps};
}

using OrthogonalParts = std::tuple<double, std::vector<std::pair<double, double>>>;

OrthogonalParts parts_of(const Orthogonal& orthogonal) {
  OrthogonalParts parts{orthogonal.origin, {}};
  for (const Step& step : orthogonal.steps)
    std::get<1>(parts).emplace_back(step.centre, step.ratio);
  return parts;
}

Orthogonal from_parts(const OrthogonalParts& parts) {
  Orthogonal orthogonal{std::get<0>(parts), {}};
  for (const auto& [centre, ratio] : std::get<1>(parts))
    orthogonal.steps.push_back({centre, ratio});
  if (orthogonal.steps.empty()) throw py::value_error("need a step");
  return orthogonal;
}

Orthogonal add_orthogonal(const Orthogonal& first, const Orthogonal& second) {
  if (first.steps.size() != second.steps.size()) throw py::value_error("the degrees differ");
  return merged(first, second);
}

// A row for each of the first `degree` polynomials, with unit norm on the data that was learned.
py::array_t<double> polynomials(const Doubles& x, const std::vector<double>& alpha,
                                const std::vector<double>& norms2, std::size_t degree) {
  std::vector<Step> steps = steps_of(alpha, norms2);
  if (degree >= steps.size()) throw py::value_error("too few norms");
  steps.resize(degree);
  for (std::size_t k = 0; k < degree; ++k) steps[k].scale = 1 / std::sqrt(norms2[k + 1]);
  return basis_at(x, degree, [&](auto at, double* out) { recurrence_basis(at, steps, out); });
}

py::array_t<double> b_spline_basis(const Doubles& x, const std::vector<double>& knots, int degree) {
  const py::ssize_t count = std::ssize(knots) - degree - 1;
  if (degree < 0 || count <= degree) throw py::value_error("too few knots");
  return basis_at(x, count, [&](auto at, double* out) { b_splines(at, knots, degree, out); });
}

py::array_t<double> cubic_basis(const Doubles& x, const std::vector<double>& knots,
                                const Doubles& values, const Doubles& bends) {
  const int count = static_cast<int>(values.shape(1));
  if (knots.size() < 2 || values.shape(0) != std::ssize(knots) || bends.size() != values.size()) {
    throw py::value_error("need a row for each of two knots or more");
  }
  return basis_at(x, count, [&, f = values.data(), g = bends.data()](auto at, double* out) {
    cubic_splines(at, knots, f, g, count, out);
  });
}

using Integers = py::array_t<std::int64_t, py::array::c_style>;

Integers calendar(const Integers& ticks, std::int64_t per_second, int field) {
  if (per_second < 1 || per_second > 1'000'000'000) throw py::value_error("no such unit");
  Integers fields(ticks.size());
  const std::span<const std::int64_t> values(ticks.data(), ticks.size());
  std::int64_t* const out = fields.mutable_data();
  unlocked([&] { calendar_fields(values, per_second, static_cast<Field>(field), out); });
  return fields;
}

Predictor dependences_of(const Solution& solution, int threads) {
  return unlocked([&] { return sum_of_dependences(solution, threads); });
}

void blank(const Predictor& sum, const BoundData& data, Doubles values, int threads) {
  if (values.shape(0) != data.rows) throw py::value_error("need values for each row");
  const int targets = static_cast<int>(values.shape(1));
  double* const out = values.mutable_data();
  unlocked([&] { blank_inestimable(sum, data, out, targets, threads); });
}

const Topic topic("formula", [](py::module_& module) {
  module.def("slice", &slice);
  module.def("floats", &floats);
  module.def("with_levels", &with_levels);
  py::class_<Orthogonal>(module, "Orthogonal")
      .def(py::init(&learn_orthogonal))
      .def("__add__", &add_orthogonal)
      .def("parts", &parts_of)
      .def(py::pickle(&parts_of, &from_parts));
  module.def("sum_of_dependences", &dependences_of);
  module.def("blank_inestimable", &blank);
  module.def("calendar", &calendar);
  module.def("polynomials", &polynomials);
  module.def("b_splines", &b_spline_basis);
  module.def("cubic_splines", &cubic_basis);
});

}  // namespace
}  // namespace gramian::bindings
