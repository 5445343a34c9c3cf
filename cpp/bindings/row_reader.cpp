#include "bindings/row_reader.hpp"

namespace gramian::bindings {
namespace {

const double kDoubleRounding = Column{Type::f64, false, {1}, {}}.rounding();
const double kFloatRounding = Column{Type::f32, false, {1}, {}}.rounding();
const double kIntegerRounding = Column{Type::i64, false, {1}, {}}.rounding();

PyTypeObject* as_type(const py::object& type) {
  return reinterpret_cast<PyTypeObject*>(type.ptr());
}

}  // namespace

RowReader::RowReader(py::handle schema)
    : x_(describe(schema.attr("x"), 0)), y_(describe(schema.attr("y"), x_.width)) {
  values_ = lows_ = rounding_ = std::vector<double>(x_.width + y_.width + 1);
}

// Found once, and never freed: that would come after Python has ended.
const RowReader::Types& RowReader::types() {
  static const Types* found = nullptr;
  if (found) return *found;
  const py::module_ numpy = py::module_::import("numpy");
  Types made{numpy.attr("ndarray"), numpy.attr("float32"), numpy.attr("bool_"), {}};
  for (const char* code : {"l", "i", "h", "b", "q", "B", "H", "I", "L", "Q"}) {
    made.integers.push_back(py::dtype(code).attr("type"));
  }
  return *(found = new Types(std::move(made)));
}

// Gives the slots from `first` on to the columns of some Labels.
RowReader::Part RowReader::describe(py::handle labels, int first) {
  Part part{first, labels.attr("width").cast<int>(), !labels.attr("kinds").is_none(), {}};
  const py::object names = labels.attr("names");
  if (!names.is_none() && py::len(py::set(names)) == py::len(names)) {
    part.names = names.cast<std::vector<py::object>>();
  }
  return part;
}

template <class T>
void RowReader::store(T value, int slot) {
  values_[slot] = static_cast<double>(value);
  rounding_[slot] = std::is_integral_v<T>      ? kIntegerRounding
                    : std::is_same_v<T, float> ? kFloatRounding
                                               : kDoubleRounding;
  if constexpr (kLongInteger<T>) {
    const Wide parts = halves(value);
    lows_[slot] = exact_sum(parts.hi, parts.lo).lo;
    any_lows_ |= lows_[slot] != 0;
  }
}

bool RowReader::read_number(PyObject* source, int slot) {
  const auto is = [source](const py::object& type) { return Py_IS_TYPE(source, as_type(type)); };
  if (PyFloat_Check(source)) {  // As NumPy's float64 is.
    store(PyFloat_AS_DOUBLE(source), slot);
  } else if (is(types_->float32)) {
    store(static_cast<float>(PyFloat_AsDouble(source)), slot);
  } else if (PyLong_Check(source) || std::ranges::any_of(types_->integers, is)) {
    int overflow = 0;
    store<std::int64_t>(PyLong_AsLongLongAndOverflow(source, &overflow), slot);
    return overflow == 0;
  } else if (is(types_->boolean)) {
    store(PyObject_IsTrue(source), slot);
  } else if (source == Py_None) {
    store(kNaN, slot);
    rounding_[slot] = 0;
  } else {
    return false;
  }
  return true;
}

bool RowReader::read_array(PyObject* source, const Part& part) {
  const auto array = py::reinterpret_borrow<py::array>(source);
  const py::ssize_t last = array.ndim() - 1;
  const bool one_row = last == 0 || (last == 1 && array.shape()[0] == 1);
  if (!one_row || array.shape()[last] != part.width) return false;
  const py::dtype dtype = array.dtype();
  if (dtype.byteorder() != '=' && dtype.byteorder() != '|') return false;
  const auto* data = static_cast<const std::byte*>(array.data());
  const py::ssize_t stride = array.strides()[last];
  const int number = dtype.normalized_num();
  const auto read_as = [&]<class T>(T) {
    if (number != py::dtype::num_of<T>()) return false;
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    for (int j = 0; j < part.width; ++j) {
      store(gramian::read<Stored>(data + j * stride), part.first + j);
    }
    return true;
  };
  return read_as(double{}) || read_as(float{}) || read_as(std::int64_t{}) ||
         read_as(std::int32_t{}) || read_as(std::int16_t{}) || read_as(std::int8_t{}) ||
         read_as(std::uint8_t{}) || read_as(std::uint16_t{}) || read_as(std::uint32_t{}) ||
         read_as(bool{});
}

bool RowReader::read_part(PyObject* source, const Part& part) {
  if (part.has_times) return false;
  // A named tuple is left to Python, which matches its fields by name.
  if (PyList_Check(source) || PyTuple_CheckExact(source)) {
    if (PySequence_Fast_GET_SIZE(source) != part.width) return false;
    PyObject** items = PySequence_Fast_ITEMS(source);
    for (int j = 0; j < part.width; ++j) {
      if (!read_number(items[j], part.first + j)) return false;
    }
    return true;
  }
  if (Py_IS_TYPE(source, as_type(types_->ndarray))) return read_array(source, part);
  if (PyDict_CheckExact(source)) {
    if (part.names.empty() || PyDict_GET_SIZE(source) != part.width) return false;
    for (int j = 0; j < part.width; ++j) {
      PyObject* const item = PyDict_GetItem(source, part.names[j].ptr());
      if (!item || !read_number(item, part.first + j)) return false;
    }
    return true;
  }
  return part.width == 1 && read_number(source, part.first);
}

std::optional<RowBuffer::Row> RowReader::read(PyObject* x, PyObject* y, PyObject* weight) {
  if (std::exchange(any_lows_, false)) std::ranges::fill(lows_, 0.0);
  const int last = x_.width + y_.width;
  values_[last] = 1;
  if (!read_part(x, x_) || !read_part(y, y_)) return {};
  if (weight && weight != Py_None && !read_number(weight, last)) return {};
  return {{values_.data(), any_lows_ ? lows_.data() : nullptr, rounding_.data(), values_[last]}};
}

}  // namespace gramian::bindings
