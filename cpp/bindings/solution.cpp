#include "gramian/solve/solution.hpp"

#include "bindings/common.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian::bindings {
namespace {

using Words = py::array_t<double, py::array::c_style>;

// Python sees one target's figures without the axis of targets if y had one dimension: `flat`.
py::array_t<double> by_target(const Matrix& matrix, bool flat) {
  return flat ? to_array({matrix[0], matrix[1]}) : to_array(matrix);
}

template <class Figure>
auto by_target(Figure figure) {
  return [figure](const Solution& solution, bool flat) -> py::object {
    if (flat) return py::float_(figure(solution, 0));
    std::vector<double> values(solution.params.rows());
    for (int y = 0; y < std::ssize(values); ++y) values[y] = figure(solution, y);
    return to_array(values);
  };
}

py::array_t<double> evaluate(const Predictor& predictor, const BoundData& data, int threads) {
  py::array_t<double> out({data.rows, std::int64_t{predictor.slopes.rows()}});
  double* const values = out.mutable_data();
  unlocked([&] { predictor.evaluate(data, values, threads); });
  return out;
}

void bind_predictor(py::module_& module) {
  py::class_<Predictor>(module, "Predictor")
      .def("evaluate", &evaluate)
      .def(py::pickle(
          [](const Predictor& p) {
            return std::pair<Words, Words>(to_array(p.centre.words()), to_array(p.slopes));
          },
          [](const std::pair<Words, Words>& state) {
            const auto& [centre, slopes] = state;
            Predictor p{WideArray(slopes.shape(0) + slopes.shape(1)),
                        Matrix(slopes.shape(0), slopes.shape(1))};
            if (centre.size() != 2 * p.centre.size())
              throw py::value_error("wrong size for centre");
            std::copy_n(centre.data(), centre.size(), p.centre.words().data());
            std::copy_n(slopes.data(), slopes.size(), p.slopes[0]);
            return p;
          }));
}

Solution solve(std::shared_ptr<Moments> moments, bool intercept, double ridge, bool frequency,
               std::optional<PowerBasis> basis, std::optional<double> nobs, int threads) {
  if (basis && basis->degree != moments->terms) throw py::value_error("wrong degree");
  return unlocked([&] {
    return Solution(std::move(moments), {intercept, ridge, frequency, threads, nobs}, basis);
  });
}

// The moments are stored multiplied out, never as rows, and are solved again. What was found by
// rows could then change in its last digits or its close calls, so that is stored too.
template <class S>
auto findings(S& s) {
  return std::tie(s.predictor, s.ssr, s.tss, s.ess, s.centred, s.rank, s.ill_conditioned,
                  s.collinear);
}
using Sums = std::vector<double>;
using Findings = std::tuple<Predictor, Sums, Sums, Sums, bool, int, bool, std::vector<int>>;

py::tuple state_of(const Solution& s) {
  const py::tuple problem =
      py::make_tuple(std::const_pointer_cast<Moments>(s.moments), s.options.intercept,
                     s.options.ridge, s.options.frequency, s.basis, s.options.nobs);
  if (!s.moments->cross.root()) return problem;
  return problem + py::make_tuple(to_array(s.params), Findings(findings(s)));
}

Solution from_state(const py::tuple& state) {
  Solution s =
      solve(state[0].cast<std::shared_ptr<Moments>>(), state[1].cast<bool>(),
            state[2].cast<double>(), state[3].cast<bool>(),
            state[4].cast<std::optional<PowerBasis>>(), state[5].cast<std::optional<double>>(), 1);
  if (state.size() == 6) return s;
  const auto params = state[6].cast<Words>();
  if (params.size() != s.params.rows() * s.parameters())
    throw py::value_error("wrong size for params");
  std::copy_n(params.data(), params.size(), s.params[0]);
  findings(s) = state[7].cast<Findings>();
  return s;
}

void bind_solution(py::module_& module) {
  using S = const Solution&;
  py::class_<Solution>(module, "Solution")
      .def(py::init(&solve), "moments"_a, "intercept"_a, "ridge"_a, "frequency"_a, "basis"_a,
           "nobs"_a = py::none(), "threads"_a = 1)
      .def_property_readonly("moments",
                             [](S s) { return std::const_pointer_cast<Moments>(s.moments); })
      .def_property_readonly("intercept", [](S s) { return s.options.intercept; })
      .def_property_readonly("ridge", [](S s) { return s.options.ridge; })
      .def_property_readonly("frequency", [](S s) { return s.options.frequency; })
      .def_property_readonly("basis", [](S s) { return s.basis; })
      .def_readonly("predictor", &Solution::predictor)
      .def_readonly("centred", &Solution::centred)
      .def_readonly("rank", &Solution::rank)
      .def_readonly("ill_conditioned", &Solution::ill_conditioned)
      .def_readonly("collinear", &Solution::collinear)
      .def_property_readonly("doubtful",
                             [](S s) { return s.ill_conditioned || !s.collinear.empty(); })
      .def_property_readonly("nobs", &Solution::nobs)
      .def_property_readonly("df_resid", &Solution::df_resid)
      .def("params", [](S s, bool flat) { return by_target(s.params, flat); })
      .def("bse",
           [](S s, bool flat) {
             return by_target(unlocked([&] { return s.standard_errors(); }), flat);
           })
      .def("ssr", by_target([](S s, int y) { return s.ssr[y]; }))
      .def("tss", by_target([](S s, int y) { return s.tss[y]; }))
      .def("ess", by_target([](S s, int y) { return s.ess[y]; }))
      .def("centered_tss",
           by_target([](S s, int y) { return s.moments->cross.diagonal(s.moments->terms + y).hi; }))
      .def("scale", by_target([](S s, int y) { return s.scale(y); }))
      .def("rsquared", by_target([](S s, int y) { return s.rsquared(y); }))
      .def("covariance_root",
           [](S s) { return to_array(unlocked([&] { return s.covariance_root(); })); })
      .def(py::pickle(&state_of, &from_state));
  // Data, Moments and Solution in one call: for a small fit, each call costs as much as its work.
  module.def("fit", [](py::handle x, py::handle y, py::handle weights, bool drop_missing,
                       bool intercept, double ridge, bool frequency, int threads) {
    const BoundData data(x, y, weights, drop_missing);
    return unlocked([&] {
      return Solution(std::make_shared<Moments>(accumulate(data, threads)),
                      {intercept, ridge, frequency, threads});
    });
  });
}

const Topic topic("", [](py::module_& module) {
  bind_predictor(module);
  bind_solution(module);
});

}  // namespace
}  // namespace gramian::bindings
