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
  std::vector<double> losses;  // A trickle's is known once it is applied.
};

Change prepare(const Ledger& ledger, const SparseData& data, const Settings& settings,
               int threads) {
  if (auto trickle = Trickle::prepare(ledger, data, settings, threads)) {
    return {std::move(*trickle), {kNaN}};
  }
  Patch patch = ledger.prepare(data, settings, false, threads);
  std::vector<double> losses = patch.part.losses;
  return {std::move(patch), std::move(losses)};
}

void apply_to(Ledger& ledger, Change& change, const Settings& settings) {
  if (Trickle* trickle = std::get_if<Trickle>(&change.kind)) {
    change.losses[0] = trickle->apply(ledger, settings);
  } else {
    ledger.apply(std::move(std::get<Patch>(change.kind)), settings);
  }
}

// It was prepared by this learner's ledger. A trickle's loss replaces the last of `history`. Most
// of its time is spent here, so it is undone if an interrupt has come.
void apply(Learner& learner, Change& change, const Settings& settings, py::handle history) {
  apply_to(*learner.ledger(), change, settings);
  Trickle* const trickle = std::get_if<Trickle>(&change.kind);
  if (!trickle) return;
  history[py::int_(-1)] = change.losses[0];
  if (PyErr_CheckSignals() == 0) return;
  trickle->undo(*learner.ledger());
  throw py::error_already_set();
}

void check_terms(int of_model, int of_data) {
  if (of_model != of_data) throw py::value_error("the data has other columns than the fit");
}

py::tuple start_ledger(const SparseData& data, const Settings& settings, bool afresh, int threads) {
  Ledger ledger = unlocked([&] { return Ledger(data.columns, threads); });
  Patch patch = unlocked([&] { return ledger.prepare(data, settings, afresh, threads); });
  ledger.make_room(patch);
  const std::vector<double> losses = patch.part.losses;
  const bool converged = patch.part.converged;
  ledger.apply(std::move(patch), settings);
  return py::make_tuple(Learner(std::move(ledger)), losses, converged);
}

py::tuple update_ledger(const Ledger& before, const SparseData& data, const Settings& settings,
                        int threads) {
  std::optional<Ledger> spread;
  Change change = unlocked([&] {
    if (before.is_spread()) return prepare(before, data, settings, threads);
    Change own = prepare(spread.emplace(before.spread()), data, settings, threads);
    apply_to(*spread, own, settings);
    return own;
  });
  const std::vector<double> losses = change.losses;
  if (spread) return py::make_tuple(Learner(std::move(*spread), true), losses, false);
  return py::make_tuple(std::move(change), losses, false);
}

// A fit if `afresh`, and else an update. There is no model `before` a fit or a first update.
py::tuple learn(const Learner* before, bool afresh, const BoundData& data, const Csr* x,
                const Settings& settings, int threads) {
  if (data.targets() != 1 || data.basis)
    throw py::value_error("SGD takes one target, and no basis");
  const auto sparse = x ? std::optional(x->beside(data)) : std::nullopt;
  if (before) check_terms(before->terms(), sparse ? sparse->columns : data.terms());
  const bool lazy = sparse && is_short(*sparse);
  if (lazy && !before) return start_ledger(*sparse, settings, afresh, threads);
  if (lazy && before->ledger()) return update_ledger(*before->ledger(), *sparse, settings, threads);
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
    return py::make_tuple(Change{Patch{{}, std::move(out)}, {}}, py::list(), false);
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
