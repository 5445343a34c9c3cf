// A call returns a new model, or patches the old one once nothing can fail.
#include "bindings/common.hpp"
#include "gramian/sgd/ledger.hpp"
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

// A fit if there is no model `before`, and else an update.
py::tuple learn(Model* before, const BoundData& data, const Csr* x, const Settings& settings,
                int threads) {
  if (data.targets() != 1) throw py::value_error("SGD takes one target");
  const auto sparse = x ? std::optional(x->beside(data)) : std::nullopt;
  if (before && before->seen.terms() != (sparse ? sparse->columns : data.terms())) {
    throw py::value_error("the data has other columns than the fit");
  }
  const bool lazy = before && sparse && is_short(*sparse, settings);
  if (lazy && before->ledger.is_open()) {
    Patch patch = unlocked([&] { return Patch(*before, *sparse, settings, threads); });
    py::tuple result =
        py::make_tuple(py::cast(before, py::return_value_policy::reference), patch.losses(), false);
    patch.apply(*before);
    return result;
  }
  Outcome out = unlocked([&] {
    const auto rows = sparse ? sparse_rows(*sparse, threads) : dense_rows(data, threads);
    Outcome learnt = before ? update(closed(*before), *rows, settings) : fit(*rows, settings);
    if (lazy && !learnt.losses.empty()) open_ledger(learnt.model, settings);
    return learnt;
  });
  return py::make_tuple(std::move(out.model), out.losses, out.converged);
}

py::array_t<double> evaluate_sparse(const Predictor& predictor, const BoundData& data, const Csr& x,
                                    int threads) {
  const SparseData sparse = x.beside(data);
  py::array_t<double> out({data.rows, std::int64_t{predictor.slopes.rows()}});
  double* const values = out.mutable_data();
  unlocked([&] { evaluate(predictor, sparse, values, threads); });
  return out;
}

// visit(key, numbers) for each array of a model.
template <class AnyModel, class Visit>
void for_each_array(AnyModel& model, Visit visit) {
  visit("mean", std::span(model.seen.mean.words()));
  visit("squares", std::span(model.seen.squares));
  visit("peak", std::span(model.seen.peak));
  visit("rounding", std::span(model.seen.rounding));
  visit("iterate", std::span(model.iterate));
  visit("centre", std::span(model.predictor.centre.words()));
  visit("coef", std::span(model.predictor.slopes[0], model.iterate.size()));
  visit("gradient", std::span(model.past.gradient));
  visit("stamps", std::span(model.ledger.stamps));
  visit("lengths", std::span(model.ledger.lengths));
  visit("loss", std::span(&model.past.loss, 1));
  visit("weight", std::span(&model.seen.weight, 1));
  visit("coef_level", std::span(&model.ledger.total.coef_level, 1));
  visit("iterate_level", std::span(&model.ledger.total.iterate_level, 1));
  visit("penalty", std::span(&model.ledger.total.penalty, 1));
  visit("length", std::span(&model.ledger.total.length, 1));
}

py::dict state_of(const Model& model) {
  py::dict state("rows"_a = model.seen.rows, "dropped"_a = model.seen.dropped,
                 "passes"_a = model.passes, "common"_a = model.ledger.common);
  for_each_array(model, [&](const char* key, auto numbers) { state[key] = to_array(numbers); });
  return state;
}

Model from_state(const py::dict& state) {
  Model model(static_cast<int>(py::len(state["coef"])));
  model.seen.rows = state["rows"].cast<std::int64_t>();
  model.seen.dropped = state["dropped"].cast<std::int64_t>();
  model.passes = state["passes"].cast<std::uint64_t>();
  if (py::len(state["stamps"]) > 0) model.ledger.stamps = model.ledger.lengths = model.iterate;
  model.ledger.common = state["common"].cast<std::vector<int>>();
  for (int j : model.ledger.common) {
    if (j < 0 || j >= model.seen.terms()) throw py::value_error("no such column");
  }
  for_each_array(model, [&](const char* key, std::span<double> numbers) {
    const auto array = state[key].cast<py::array_t<double, py::array::c_style>>();
    if (array.size() != std::ssize(numbers)) {
      throw py::value_error(std::string("wrong size for ") + key);
    }
    std::copy_n(array.data(), array.size(), numbers.begin());
  });
  return model;
}

std::vector<int> constant_columns(const Model& model, bool with_zeros) {
  std::vector<int> found;
  for (int j = 0; j < model.seen.terms(); ++j) {
    if (model.seen.is_constant(j) && (with_zeros || model.seen.mean[j].hi != 0)) found.push_back(j);
  }
  return found;
}

const Topic topic("sgd", [](py::module_& module) {
  py::register_local_exception<Diverged>(module, "Diverged", PyExc_ValueError);
  py::class_<Csr>(module, "Csr").def(py::init<int, py::array, py::array, py::array>());
  py::class_<Settings>(module, "Settings")
      .def(py::init<bool, double, double, bool, std::uint64_t, std::int64_t, double, std::int64_t,
                    double>());
  py::class_<Model>(module, "Model")
      .def(py::init<int>())
      .def_readonly("predictor", &Model::predictor)
      .def_property_readonly("rows", [](const Model& model) { return model.seen.rows; })
      .def_property_readonly("dropped", [](const Model& model) { return model.seen.dropped; })
      .def("parameters", [](const Model& model) { return to_array(model.parameters()); })
      .def("constant_columns", &constant_columns)
      .def("moved_to", &moved_to)
      .def("state", &state_of)
      .def_static("from_state", &from_state);
  module.def("learn", &learn);
  module.def("evaluate", &evaluate_sparse);
});

}  // namespace
}  // namespace gramian::bindings
