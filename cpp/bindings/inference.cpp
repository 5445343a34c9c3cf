// Second passes: residual tests, influence and intervals.
#include "bindings/keys.hpp"
#include "bindings/plain.hpp"
#include "bindings/whitening.hpp"
#include "gramian/inference/by_row.hpp"
#include "gramian/inference/residual_sums.hpp"
#include "gramian/linalg/multiply.hpp"

namespace gramian::bindings {
namespace {

using W = const BoundWhitening&;
using D = const BoundData&;
using ResidualArrays = std::tuple<std::int64_t, double, Packed<double>, Packed<double>>;

Whitening whitening_of(const Solution& solution, BoundWhitening::Omitted omitted, bool whole) {
  return unlocked([&] {
    if (!omitted) return Whitening(solution);
    const Dummies dummies{omitted->first, omitted->second};
    if (!whole) return Whitening(solution, dummies);
    return Whitening(solution, LevelAxes(solution, dummies).whitener(*solution.moments));
  });
}

void need_targets(W whitening, D data) {
  if (data.targets() != whitening.targets()) throw py::value_error("the targets differ");
}

template <class Figure>
auto for_each_target(Figure figure) {
  return [figure](W whitening) {
    std::vector<double> values;
    for (int y = 0; y < whitening.targets(); ++y) values.push_back(figure(whitening, y));
    return to_array(values);
  };
}

ResidualArrays to_arrays(const ResidualSums& sums) {
  Matrix table(std::ssize(sums.targets), 7);
  for (int y = 0; y < table.rows(); ++y) {
    const auto& [powers, steps, first, last] = sums.targets[y];
    std::ranges::copy(std::array{powers[0], powers[1], powers[2], powers[3], steps, first, last},
                      table[y]);
  }
  return {sums.rows, sums.weight, to_array(table), to_array(sums.products)};
}

ResidualSums from_arrays(const ResidualArrays& arrays) {
  ResidualSums sums{
      std::get<0>(arrays), std::get<1>(arrays), {}, from_plain<Matrix>(std::get<3>(arrays))};
  const auto table = from_plain<Matrix>(std::get<2>(arrays));
  if (table.columns() != 7) throw py::value_error("wrong shape");
  for (int y = 0; y < table.rows(); ++y) {
    const double* const v = table[y];
    sums.targets.push_back({{v[0], v[1], v[2], v[3]}, v[4], v[5], v[6]});
  }
  return sums;
}

Matrix constraints_of(W whitening) {
  const auto& constraints = whitening.constraints();
  Matrix rows(std::ssize(constraints), 1 + whitening.terms());
  for (int k = 0; k < rows.rows(); ++k) {
    for (int j = 0; j < rows.columns(); ++j) rows[k][j] = constraints[k].direction[j].hi;
  }
  return rows;
}

template <class Write>
py::array_t<double> by_row(D data, std::int64_t size, Write write) {
  py::array_t<double> out({data.rows, size});
  double* const values = out.mutable_data();
  unlocked([&] { write(values); });
  return out;
}

py::array_t<double> times_transpose(const Packed<double>& a, const Packed<double>& b, int threads) {
  if (a.ndim() != 2 || b.ndim() != 2 || a.shape(1) != b.shape(1)) {
    throw py::value_error("need two matrices with rows of one length");
  }
  const int m = a.shape(0), n = b.shape(0), k = a.shape(1);
  py::array_t<double> product({m, n});
  double* const out = product.mutable_data();
  unlocked([&] { multiply_by_transpose(a.data(), b.data(), out, m, n, k, threads); });
  return product;
}

py::array_t<double> limits(W whitening, D data, const RowForms* forms, std::vector<double> unit,
                           std::vector<double> noise, const Packed<double>& precisions,
                           int threads) {
  const py::ssize_t targets = whitening.targets();
  if (std::ssize(unit) != targets || std::ssize(noise) != targets ||
      (precisions.size() != 1 && precisions.size() != data.rows)) {
    throw py::value_error("wrong shape");
  }
  const Reach reach{forms,
                    std::move(unit),
                    std::move(noise),
                    {precisions.data(), std::size_t(precisions.size())}};
  return by_row(data, 2 * targets,
                [&](double* out) { measure_limits(whitening, data, reach, out, threads); });
}

const Topic topic("inference", [](py::module_& module) {
  using Omitted = BoundWhitening::Omitted;
  py::class_<BoundWhitening>(module, "Whitening")
      .def(py::init<py::object, Omitted, bool, py::handle>(), "solution"_a,
           "omitted"_a = py::none(), "whole"_a = false, "recast"_a = py::none())
      .def_property_readonly("by_level", [](W whitening) { return whitening.levels.has_value(); })
      .def_property_readonly("careful", [](W whitening) { return whitening.careful; })
      .def_property_readonly("width", [](W whitening) { return whitening.width(); })
      .def("first_axes", [](W whitening) { return to_plain(whitening.first_axes()); })
      .def("axes", [](W whitening) { return to_array(whitening.plain_axes); })
      .def(
          "constraints",
          [](W whitening) { return to_array(unlocked([&] { return constraints_of(whitening); })); })
      .def("sigma", [](W whitening) { return to_array(whitening.sigma); })
      .def("noise", for_each_target([](W whitening, int y) { return whitening.noise(y); }))
      .def("shift", for_each_target(residual_shift))
      .def("sum_residuals",
           [](W whitening, D data, int threads) {
             need_targets(whitening, data);
             return to_arrays(unlocked([&] { return sum_residuals(whitening, data, threads); }));
           })
      .def("influence",
           [](W whitening, D data, int threads) {
             need_targets(whitening, data);
             return by_row(data, 1 + 3 * whitening.targets(),
                           [&](double* out) { measure_influence(whitening, data, out, threads); });
           })
      .def("limits", limits)
      .def(py::pickle(
          [](W w) {
            const py::object recast = w.recast ? to_plain(*w.recast) : py::none();
            return py::tuple(py::make_tuple(w.owner, w.omitted, w.whole, recast));
          },
          [](const py::tuple& state) {
            return BoundWhitening(state[0], state[1].cast<Omitted>(), state[2].cast<bool>(),
                                  state[3]);
          }));
  module.def("keyed_weights", [](D data, const BoundCoder& coder) {
    return by_row(data, 1, [&](double* out) { write_keyed_weights(data, coder, out); });
  });
  module.def("times_transpose", times_transpose);
  module.def("join_residuals", [](const ResidualArrays& first, const ResidualArrays& second) {
    ResidualSums sums = from_arrays(first);
    sums.merge(from_arrays(second));
    return to_arrays(sums);
  });
});

}  // namespace

BoundWhitening::BoundWhitening(py::object solved, Omitted omitted, bool whole,
                               py::handle plain_recast)
    : Whitening(whitening_of(solved.cast<const Solution&>(), omitted, whole)),
      owner(std::move(solved)),
      omitted(omitted),
      whole(whole) {
  if (plain_recast.is_none()) return;
  recast = from_plain<Recast>(plain_recast);
  if (omitted || !recast->gives(terms() + targets())) throw py::value_error("wrong shape");
}

}  // namespace gramian::bindings
