#include "bindings/sparse.hpp"
#include "gramian/sgd/stored.hpp"

namespace gramian::bindings {
namespace {

using namespace sgd;

Patch prepare(const Ledger& ledger, const BoundData& data, const Csr* x, const Settings& settings,
              bool afresh, int threads) {
  const auto sparse = x ? std::optional(x->beside(data)) : std::nullopt;
  const Storage rows{data, sparse ? &*sparse : nullptr};
  return unlocked([&] { return ledger.prepare(rows, settings, afresh, threads); });
}

py::array_t<double> ledger_by_row(const Ledger& ledger, const BoundData& rest, const Csr& x,
                                  int threads) {
  const SparseData data = x.beside(rest);
  py::array_t<double> out({rest.rows, std::int64_t{1}});
  double* const values = out.mutable_data();
  unlocked([&] { ledger.evaluate(data, values, threads); });
  return out;
}

py::array_t<double> parameters(const Ledger& ledger) {
  py::array_t<double> out(ledger.terms() + 1);
  ledger.write_parameters(out.mutable_data());
  return out;
}

py::dict ledger_state(const Ledger& ledger, bool with_window) {
  py::dict state;
  for (const auto& [name, value] : store(ledger, with_window)) {
    const Vector* array = std::get_if<Vector>(&value);
    state[name.c_str()] = array ? py::object(to_array(*array)) : py::cast(value);
  }
  return state;
}

Ledger ledger_from(const py::dict& state, std::shared_ptr<Moments> moments) {
  NamedValues values;
  for (const auto& [name, given] : state) {
    auto& value = values[name.cast<std::string>()];
    if (py::isinstance<py::array>(given)) {
      const auto array = given.cast<py::array_t<double, py::array::c_style>>();
      value = Vector(array.data(), array.data() + array.size());
    } else if (py::isinstance<py::float_>(given)) {
      value = given.cast<double>();
    } else {
      value = given.cast<NamedValues::mapped_type>();
    }
  }
  return restore(std::move(values), std::move(moments));
}

const Topic topic("sgd", [](py::module_& module) {
  py::register_local_exception<Diverged>(module, "Diverged", PyExc_ValueError);
  py::class_<Settings>(module, "Settings")
      .def(py::init<bool, double, double, bool, std::uint64_t, std::int64_t, double, std::int64_t,
                    double>(),
           py::kw_only(), "intercept"_a, "ridge"_a, "row_ridge"_a, "shuffle"_a, "seed"_a, "batch"_a,
           "learning_rate"_a, "epochs"_a, "tolerance"_a);
  py::class_<Patch>(module, "Patch")
      .def_property_readonly("losses", [](const Patch& self) { return self.part.losses; })
      .def_property_readonly("is_determined",
                             [](const Patch& self) { return self.part.is_determined; })
      .def_property_readonly("converged", [](const Patch& self) { return self.part.converged; });
  py::class_<Ledger>(module, "Ledger")
      .def(py::init<int>())
      .def_property_readonly("rows", [](const Ledger& self) { return self.head.seen.rows; })
      .def_property_readonly("dropped", [](const Ledger& self) { return self.head.seen.dropped; })
      .def_property_readonly("moments", [](const Ledger& self) { return self.memory.moments; })
      .def_property_readonly("holds_rows",
                             [](const Ledger& self) { return self.memory.window != nullptr; })
      .def("prepare", &prepare)
      .def("make_room", &Ledger::make_room)
      .def("apply", &Ledger::apply)
      .def("moved_to", &Ledger::moved_to)
      .def("predictor", &Ledger::predictor)
      .def("evaluate", &ledger_by_row)
      .def("parameters", &parameters)
      .def("constant_columns", &Ledger::constant_columns)
      .def("state", &ledger_state)
      .def_static("from_state", &ledger_from);
});

}  // namespace
}  // namespace gramian::bindings
