// `learn` changes nothing. It returns a new model, or a patch for the old one.
#include "bindings/sgd_state.hpp"
#include "gramian/sgd/sparse_rows.hpp"

namespace gramian::bindings {
namespace {

using namespace sgd;

// The arrays of a CSR matrix.
struct Csr {
  int columns;
  py::array starts, indices, values;

  SparseData beside(const Data& rest) const {
    View view = view_of(values);
    if (starts.size() != rest.rows + 1 || values.ndim() != 1) {
      throw py::value_error("X is a malformed sparse matrix: its arrays do not suit its shape");
    }
    return {rest,
            columns,
            as_indices(starts),
            as_indices(indices),
            std::move(view.columns[0]),
            std::min<std::int64_t>(view.rows, indices.size())};
  }

  static Indices as_indices(const py::array& array) {
    const bool wide = py::isinstance<py::array_t<std::int64_t, py::array::c_style>>(array);
    if (!wide && !py::isinstance<py::array_t<std::int32_t, py::array::c_style>>(array)) {
      throw py::type_error("X is a malformed sparse matrix: its indices must be int32 or int64");
    }
    return {static_cast<const std::byte*>(array.data()), wide};
  }
};

struct Change {
  std::variant<Patch, Trickle> kind;
};

void pass_on(std::exception_ptr interrupt) {
  if (interrupt) std::rethrow_exception(interrupt);
}

// It was prepared by this learner's ledger. A trickle's loss replaces the last of `history`.
void apply(Learner& learner, Change& change, const Settings& settings, py::handle history) {
  Ledger& ledger = *learner.ledger();
  if (Patch* patch = std::get_if<Patch>(&change.kind)) {
    return pass_on(ledger.apply(std::move(*patch), settings));
  }
  double loss;
  const auto interrupt = std::get<Trickle>(change.kind).apply(ledger, settings, loss);
  history[py::int_(-1)] = loss;
  pass_on(interrupt);
}

void check_terms(int of_model, int of_data) {
  if (of_model != of_data) throw py::value_error("the data has other columns than the fit");
}

// For the first short chunk, and for the second, which spreads the ledger.
py::tuple new_ledger(const Ledger* before, const SparseData& data, const Settings& settings,
                     bool afresh, int threads) {
  Ledger ledger =
      unlocked([&] { return before ? before->spread() : Ledger(data.columns, threads); });
  Patch patch = unlocked([&] { return ledger.prepare(data, settings, afresh, threads); });
  if (!before) ledger.make_room(patch);
  const std::vector<double> losses = patch.part.losses;
  const bool converged = patch.part.converged;
  pass_on(ledger.apply(std::move(patch), settings));
  return py::make_tuple(Learner(std::move(ledger), before), losses, converged);
}

// A fit if `afresh`, and else an update. There is no model `before` a fit or a first update.
py::tuple learn(const Learner* before, bool afresh, const BoundData& data, const Csr* x,
                const Settings& settings, int threads) {
  if (data.targets() != 1 || data.basis)
    throw py::value_error("SGD takes one target, and no basis");
  const auto sparse = x ? std::optional(x->beside(data)) : std::nullopt;
  if (before) check_terms(before->terms(), sparse ? sparse->columns : data.terms());
  const bool lazy = sparse && is_short(*sparse);
  if (lazy && !before) return new_ledger(nullptr, *sparse, settings, afresh, threads);
  if (lazy && before->ledger()) {
    if (!before->ledger()->is_spread())
      return new_ledger(before->ledger(), *sparse, settings, false, threads);
    if (auto trickle = unlocked(
            [&] { return Trickle::prepare(*before->ledger(), *sparse, settings, threads); })) {
      return py::make_tuple(Change{std::move(*trickle)}, std::vector{kNaN}, false);
    }
    Patch patch =
        unlocked([&] { return before->ledger()->prepare(*sparse, settings, false, threads); });
    const std::vector<double> losses = patch.part.losses;
    return py::make_tuple(Change{std::move(patch)}, losses, false);
  }
  std::optional<Ledger> ledger;
  Outcome out = unlocked([&] {
    const auto rows = sparse ? sparse_rows(*sparse, threads) : dense_rows(data, threads);
    Outcome learnt = afresh            ? fit(*rows, settings)
                     : !before         ? update(zero_model(rows->terms), *rows, settings)
                     : before->model() ? update(*before->model(), *rows, settings)
                                       : update(before->ledger()->closed(), *rows, settings);
    if (lazy && !learnt.losses.empty()) ledger.emplace(learnt.model, settings);
    return learnt;
  });
  if (before && before->ledger() && out.losses.empty()) {  // No row counts, so the layout stays.
    return py::make_tuple(Change{Patch{{}, std::move(out)}}, py::list(), false);
  }
  return py::make_tuple(ledger ? Learner(std::move(*ledger), before)
                               : Learner(std::move(out.model), before && sparse),
                        out.losses, out.converged);
}

py::array_t<double> evaluate_planes(std::vector<Plane> planes, int terms,
                                    const std::function<Wide(int)>& centre, const BoundData& data,
                                    const Csr& x, int threads) {
  check_terms(terms, x.columns);
  const SparseData sparse = x.beside(data);
  py::array_t<double> out({data.rows, std::int64_t{std::ssize(planes)}});
  double* const values = out.mutable_data();
  unlocked([&] { evaluate(std::move(planes), centre, sparse, values, threads); });
  return out;
}

py::array_t<double> evaluate_learner(const Learner& learner, const BoundData& data, const Csr& x,
                                     int threads) {
  const auto centre = [&](int j) { return learner.centre(j); };
  return evaluate_planes({learner.plane()}, learner.terms(), centre, data, x, threads);
}

py::array_t<double> evaluate_predictor(const Predictor& predictor, const BoundData& data,
                                       const Csr& x, int threads) {
  const WideIn centre = predictor.centre.begin();
  const int terms = predictor.slopes.columns();
  std::vector<Plane> planes;
  for (int y = 0; y < predictor.slopes.rows(); ++y) {
    const double* coef = predictor.slopes[y];
    planes.push_back({intercept_of(centre[terms + y], centre, coef, terms), coef});
  }
  return evaluate_planes(planes, terms, [=](int j) { return centre[j]; }, data, x, threads);
}

py::array_t<double> parameters(const Learner& learner) {
  py::array_t<double> out(learner.terms() + 1);
  learner.write_parameters(out.mutable_data());
  return out;
}

Learner moved(const Learner& learner, double intercept, Vector coef) {
  Model model = learner.model() ? *learner.model() : learner.ledger()->closed();
  return Learner(moved_to(std::move(model), intercept, std::move(coef)));
}

const Topic topic("sgd", [](py::module_& module) {
  py::register_local_exception<Diverged>(module, "Diverged", PyExc_ValueError);
  py::class_<Csr>(module, "Csr").def(py::init<int, py::array, py::array, py::array>());
  py::class_<Settings>(module, "Settings")
      .def(py::init<bool, double, double, bool, std::uint64_t, std::int64_t, double, std::int64_t,
                    double>());
  py::class_<Change>(module, "Patch");
  py::class_<Learner>(module, "Model")
      .def(py::init([](int terms) { return Learner(zero_model(terms)); }))
      .def_property_readonly("rows", [](const Learner& self) { return self.head().seen.rows; })
      .def_property_readonly("dropped",
                             [](const Learner& self) { return self.head().seen.dropped; })
      .def("predictor", &Learner::predictor)
      .def("parameters", &parameters)
      .def("constant_columns", &Learner::constant_columns)
      .def("apply", &apply)
      .def("moved_to", &moved)
      .def("state", &state_of)
      .def_static("from_state", &from_state);
  module.def("learn", &learn);
  module.def("evaluate", &evaluate_learner).def("evaluate", &evaluate_predictor);
});

}  // namespace
}  // namespace gramian::bindings
