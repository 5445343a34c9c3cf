#include "gramian/solve/solution.hpp"

#include "bindings/plain.hpp"
#include "gramian/moments/accumulate.hpp"

namespace gramian::bindings {
namespace {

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

py::dict predictor_state(const Predictor& p) {
  return py::dict("centre"_a = to_array(p.centre.words()), "slopes"_a = to_array(p.slopes));
}

Predictor predictor_from(const py::dict& state) {
  Matrix slopes = from_plain<Matrix>(state["slopes"]);
  WideArray centre(slopes.rows() + slopes.columns());
  const auto words = from_plain<std::vector<double>>(state["centre"]);
  if (std::ssize(words) != 2 * centre.size()) throw py::value_error("wrong size for centre");
  std::ranges::copy(words, centre.words().data());
  return {std::move(centre), std::move(slopes)};
}

void bind_predictor(py::module_& module) {
  py::class_<Predictor>(module, "Predictor")
      .def("evaluate", &evaluate)
      .def("state", &predictor_state)
      .def_static("from_state", &predictor_from)
      .def(py::pickle(&predictor_state, &predictor_from));
}

Solution solve_with(std::shared_ptr<Moments> moments, const SolveOptions& options,
                    std::optional<PowerBasis> basis, py::handle start) {
  if (basis && basis->degree != moments->terms) throw py::value_error("wrong degree");
  const Matrix guess = start.is_none() ? Matrix{} : from_plain<Matrix>(start);
  return unlocked([&] { return Solution(std::move(moments), options, basis, guess); });
}

Solution solve(std::shared_ptr<Moments> moments, bool intercept, double ridge, bool frequency,
               std::optional<PowerBasis> basis, std::optional<double> nobs, int threads,
               std::int64_t absorbed, double lasso, bool positive, bool standardize,
               py::handle start) {
  const SolveOptions options{intercept, ridge, frequency, threads,    nobs,
                             absorbed,  lasso, positive,  standardize};
  return solve_with(std::move(moments), options, basis, start);
}

// The moments are stored multiplied out, never as rows, and are solved again. What was found by
// rows could then change in its last digits or its close calls, so that is stored too.
void each_finding(auto& s, auto visit) {
  visit("params", s.params);
  visit("ssr", s.ssr);
  visit("tss", s.tss);
  visit("ess", s.ess);
  visit("centred", s.centred);
  visit("rank", s.rank);
  visit("ill_conditioned", s.ill_conditioned);
  visit("collinear", s.collinear);
}

py::dict state_of(const Solution& s) {
  const py::object moments = py::cast(std::const_pointer_cast<Moments>(s.moments));
  py::dict state("moments"_a = moments.attr("state")(), "intercept"_a = s.options.intercept,
                 "ridge"_a = s.options.ridge, "frequency"_a = s.options.frequency,
                 "basis"_a = s.basis ? to_plain(*s.basis) : py::none(), "nobs"_a = s.options.nobs);
  if (s.options.absorbed > 0) state["absorbed"] = s.options.absorbed;
  if (!s.options.retry) state["retry"] = false;
  if (s.options.penalty().selects() || s.options.standardize) {
    state["penalty"] = py::dict("lasso"_a = s.options.lasso, "positive"_a = s.options.positive,
                                "standardize"_a = s.options.standardize);
  }
  // Moments of few rows that were stored once have no root, but their findings must last.
  // So must a lasso's, which may be one of several optima.
  const bool selects = s.options.penalty().selects();
  if (s.moments->cross.root() || s.moments->rows < s.moments->terms || selects) {
    py::dict found("predictor"_a = predictor_state(s.predictor));
    each_finding(s, [&](const char* name, const auto& value) { found[name] = to_plain(value); });
    state["findings"] = found;
  }
  return state;
}

void take_findings(Solution& s, const py::dict& found) {
  const auto sizes = [&] {
    return std::tuple(s.params.rows(), s.params.columns(), s.predictor.slopes.rows(),
                      s.predictor.slopes.columns(), s.ssr.size(), s.tss.size(), s.ess.size());
  };
  const auto solved = sizes();
  s.predictor = predictor_from(found["predictor"]);
  each_finding(s, [&]<class T>(const char* name, T& value) { value = from_plain<T>(found[name]); });
  if (sizes() != solved) throw py::value_error("the findings do not match the moments");
}

Solution from_state(const py::dict& state) {
  const py::object moments = py::type::of<Moments>().attr("from_state")(state["moments"]);
  std::optional<PowerBasis> basis;
  if (!state["basis"].is_none()) basis = from_plain<PowerBasis>(state["basis"]);
  SolveOptions options{state["intercept"].cast<bool>(), state["ridge"].cast<double>(),
                       state["frequency"].cast<bool>()};
  options.nobs = state["nobs"].cast<std::optional<double>>();
  if (state.contains("absorbed")) options.absorbed = state["absorbed"].cast<std::int64_t>();
  if (state.contains("retry")) options.retry = state["retry"].cast<bool>();
  if (state.contains("penalty")) {
    const py::dict penalty = state["penalty"];
    options.lasso = penalty["lasso"].cast<double>();
    options.positive = penalty["positive"].cast<bool>();
    options.standardize = penalty["standardize"].cast<bool>();
  }
  py::object start = py::none();
  if (options.penalty().selects()) start = state["findings"]["params"];
  Solution s = solve_with(moments.cast<std::shared_ptr<Moments>>(), options, basis, start);
  if (state.contains("findings")) take_findings(s, state["findings"]);
  return s;
}

void bind_solution(py::module_& module) {
  using S = const Solution&;
  py::class_<Solution>(module, "Solution")
      .def(py::init(&solve), "moments"_a, "intercept"_a, "ridge"_a, "frequency"_a, "basis"_a,
           "nobs"_a = py::none(), "threads"_a = 1, "absorbed"_a = 0, "lasso"_a = 0.0,
           "positive"_a = false, "standardize"_a = false, "start"_a = py::none())
      .def_property_readonly("moments",
                             [](S s) { return std::const_pointer_cast<Moments>(s.moments); })
      .def_property_readonly("intercept", [](S s) { return s.options.intercept; })
      .def_property_readonly("ridge", [](S s) { return s.options.ridge; })
      .def_property_readonly("lasso", [](S s) { return s.options.lasso; })
      .def_property_readonly("positive", [](S s) { return s.options.positive; })
      .def_property_readonly("standardize", [](S s) { return s.options.standardize; })
      .def_property_readonly("penalised", &Solution::penalised)
      .def_property_readonly("frequency", [](S s) { return s.options.frequency; })
      .def_property_readonly("absorbed", [](S s) { return s.options.absorbed; })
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
      .def("state", &state_of)
      .def_static("from_state", &from_state)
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
