#include "bindings/keys.hpp"

#include "bindings/arrow.hpp"

namespace gramian::bindings {
namespace {

using Codes = py::array_t<std::int32_t, py::array::c_style>;

BoundCoder make_coder(py::handle source, int threads) {
  const View view = view_of(source);
  if (view.columns.size() != 1) throw py::value_error("keys must be one column");
  return {unlocked([&] { return KeyCoder(view.columns[0], view.rows, threads); }), view.owners};
}

Codes all_codes(const BoundCoder& coder, int threads) {
  Codes codes(coder.rows());
  std::int32_t* const out = codes.mutable_data();
  unlocked([&] { coder.read_all(out, threads); });
  return codes;
}

template <class Integer>
py::array join_as(const KeyCoder& outer, const KeyCoder& inner, int threads) {
  py::array_t<Integer> joint(outer.rows());
  Integer* const out = joint.mutable_data();
  unlocked([&] { join_codes(outer, inner, out, threads); });
  return joint;
}

py::array join_keys(const BoundCoder& outer, const BoundCoder& inner, int threads) {
  if (outer.rows() != inner.rows()) throw py::value_error("the columns' lengths differ");
  const bool small = std::in_range<std::int32_t>(std::int64_t{outer.count()} * inner.count());
  return (small ? join_as<std::int32_t> : join_as<std::int64_t>)(outer, inner, threads);
}

// `source` is an Arrow column of strings, or a NumPy vector of them at a fixed size.
BoundCoder code_texts(py::handle source, int threads) {
  std::vector<py::object> owners;
  std::vector<TextSegment> segments;
  if (py::isinstance<py::array>(source)) {
    const auto array = py::reinterpret_borrow<py::array>(source);
    if (array.ndim() != 1) throw py::value_error("keys must be one column");
    const Strided entries{static_cast<const std::byte*>(array.data()), array.strides(0)};
    segments.push_back({TextSegment::Layout::padded,
                        {0, array.shape(0), entries, {}},
                        nullptr,
                        static_cast<std::size_t>(array.itemsize())});
  } else {
    segments = texts_of_arrow(source, owners);
  }
  return {unlocked([&] { return KeyCoder(number_texts(segments, threads)); }), {}};
}

const Topic topic("keys", [](py::module_& module) {
  module.def("code_texts", code_texts);
  module.def("join", join_keys);
  py::class_<BoundCoder>(module, "Coder")
      .def(py::init(&make_coder))
      .def_property_readonly("count", [](const BoundCoder& c) { return c.count(); })
      .def_property_readonly("first_missing", [](const BoundCoder& c) { return c.first_missing(); })
      .def("first_rows",
           [](const BoundCoder& c) {
             return py::array_t<std::int64_t>(c.count(), c.first_rows().data());
           })
      .def("codes", &all_codes, py::arg("threads") = 1)
      .def("renumber", [](BoundCoder& coder, const Codes& codes) {
        coder.renumber({codes.data(), static_cast<std::size_t>(codes.size())});
      });
});

}  // namespace
}  // namespace gramian::bindings
