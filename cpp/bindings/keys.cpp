#include "bindings/keys.hpp"

namespace gramian::bindings {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style>;

BoundCoder make_coder(py::handle source, int threads) {
  const View view = view_of(source);
  if (view.columns.size() != 1) throw py::value_error("keys must be one column");
  return {unlocked([&] { return KeyCoder(view.columns[0], view.rows, threads); }), view.owners};
}

Codes all_codes(const BoundCoder& coder) {
  Codes codes(coder.rows());
  std::int32_t* const out = codes.mutable_data();
  unlocked([&] { coder.read(0, coder.rows(), out); });
  return codes;
}

const Topic topic("keys", [](py::module_& module) {
  py::class_<BoundCoder>(module, "Coder")
      .def(py::init(&make_coder))
      .def_property_readonly("first_missing", [](const BoundCoder& c) { return c.first_missing(); })
      .def("first_rows",
           [](const BoundCoder& c) {
             return py::array_t<std::int64_t>(c.count(), c.first_rows().data());
           })
      .def("codes", &all_codes)
      .def("renumber", [](BoundCoder& coder, const Codes& codes) {
        coder.renumber({codes.data(), static_cast<std::size_t>(codes.size())});
      });
});

}  // namespace
}  // namespace gramian::bindings
