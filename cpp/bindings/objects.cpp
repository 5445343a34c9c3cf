// Copies Python's own floats and integers into an array, in one pass and without running any
// Python code.
#include "bindings/common.hpp"

namespace gramian::bindings {
namespace {

class Unboxer {
 public:
  Unboxer(py::ssize_t rows, std::optional<py::ssize_t> width)
      : values_(width ? py::array_t<double>({rows, *width}) : py::array_t<double>(rows)),
        next_(values_.mutable_data()) {}

  // False for anything but a float, or an integer that a double holds.
  bool take(PyObject* cell) {
    if (PyFloat_Check(cell)) {
      *next_++ = PyFloat_AS_DOUBLE(cell);
      return floats_ = true;
    }
    if (!PyLong_CheckExact(cell)) return false;
    int overflow = 0;
    const long long value = PyLong_AsLongLongAndOverflow(cell, &overflow);
    *next_++ = static_cast<double>(value);
    integers_ = true;
    return overflow == 0 && value >= -(1LL << 53) && value <= 1LL << 53;
  }

  // False also if `row` is no list or tuple of this length.
  bool take_all(PyObject* row, py::ssize_t length) {
    if (!has_length(row, length)) return false;
    PyObject** const cells = PySequence_Fast_ITEMS(row);
    return std::all_of(cells, cells + length, [this](PyObject* cell) { return take(cell); });
  }

  static bool is_sequence(PyObject* source) {
    return PyList_CheckExact(source) || PyTuple_CheckExact(source);
  }
  static bool has_length(PyObject* source, py::ssize_t length) {
    return is_sequence(source) && PySequence_Fast_GET_SIZE(source) == length;
  }

  bool mixed() const { return floats_ && integers_; }
  // Integers stay integers, which are known to be exact.
  py::object array() const { return floats_ ? py::object(values_) : values_.attr("astype")("i8"); }

 private:
  py::array_t<double> values_;
  double* next_;
  bool floats_ = false, integers_ = false;
};

// Of a list or tuple of numbers, or of such rows; None for any other.
py::object of_sequence(py::handle source) {
  PyObject* const all = source.ptr();
  if (!Unboxer::is_sequence(all) || PySequence_Fast_GET_SIZE(all) == 0) return py::none();
  const py::ssize_t rows = PySequence_Fast_GET_SIZE(all);
  PyObject* const first = PySequence_Fast_GET_ITEM(all, 0);
  if (!Unboxer::is_sequence(first)) {
    Unboxer unboxer(rows, {});
    return unboxer.take_all(all, rows) ? unboxer.array() : py::none();
  }
  const py::ssize_t width = PySequence_Fast_GET_SIZE(first);
  const auto fits = [width](PyObject* row) { return Unboxer::has_length(row, width); };
  PyObject** const each = PySequence_Fast_ITEMS(all);
  if (width == 0 || !std::all_of(each, each + rows, fits)) return py::none();
  Unboxer unboxer(rows, width);
  if (PySequence_Fast_GET_SIZE(all) != rows) return py::none();  // A finaliser may have run.
  for (py::ssize_t i = 0; i < rows; ++i) {
    if (!unboxer.take_all(PySequence_Fast_GET_ITEM(all, i), width)) return py::none();
  }
  return unboxer.array();
}

// Of an array of objects with one or two dimensions; None if its columns may need several dtypes.
py::object of_array(const py::array& cells) {
  const bool flat = cells.ndim() == 1;
  if (cells.dtype().kind() != 'O' || cells.size() == 0) return py::none();
  const py::ssize_t rows = cells.shape(0), width = flat ? 1 : cells.shape(1);
  Unboxer unboxer(rows, flat ? std::nullopt : std::optional(width));
  const auto* const data = static_cast<const std::byte*>(cells.data());
  const py::ssize_t stride = cells.strides(0), gap = flat ? 0 : cells.strides(1);
  for (py::ssize_t i = 0; i < rows; ++i) {
    for (py::ssize_t j = 0; j < width; ++j) {
      PyObject* const cell = read<PyObject*>(data + i * stride + j * gap);
      if (!cell || !unboxer.take(cell)) return py::none();
    }
    if (!flat && unboxer.mixed()) return py::none();
  }
  return unboxer.array();
}

const Topic topic("objects", [](py::module_& module) {
  module.def("of_sequence", of_sequence).def("of_array", of_array);
});

}  // namespace
}  // namespace gramian::bindings
