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

RowReader::RowReader(py::handle schema, double time_unit) : time_unit_(time_unit) {
  x_ = describe(schema.attr("x"));
  y_ = describe(schema.attr("y"));
  kinds_.push_back(Kind::number);
  values_ = lows_ = rounding_ = std::vector<double>(kinds_.size());
}

// Found once, and never freed: that would come after Python has ended.
const RowReader::Types& RowReader::types() {
  static const Types* found = nullptr;
  if (found) return *found;
  const py::module_ numpy = py::module_::import("numpy");
  Types made{{}, numpy.attr("ndarray"), numpy.attr("float32"), numpy.attr("bool_"), {}};
  for (const char* code : {"l", "i", "h", "b", "q", "B", "H", "I", "L", "Q"}) {
    made.integers.push_back(py::dtype(code).attr("type"));
  }
  return *(found = new Types(std::move(made)));
}

// Gives the next slots to the columns of some Labels.
RowReader::Part RowReader::describe(py::handle labels) {
  Part part{static_cast<int>(kinds_.size()),
            labels.attr("width").cast<int>(),
            !labels.attr("kinds").is_none(),
            {},
            {}};
  const py::object names = labels.attr("names");
  if (!names.is_none() && py::len(py::set(names)) == py::len(names)) {
    part.names = names.cast<std::vector<py::object>>();
  }
  for (const py::object& name : part.names) {
    if (py::len(name) > 18 || !name.attr("isdecimal")().cast<bool>()) break;
    const py::int_ number(name);
    if (py::str(number).equal(name)) part.numbers.push_back(number);
  }
  if (part.numbers.size() != part.names.size()) part.numbers.clear();
  for (int j = 0; j < part.width; ++j) {
    const auto kind = part.has_times ? labels.attr("kind")(j).cast<std::string>() : "number";
    kinds_.push_back(kind == "number"     ? Kind::number
                     : kind == "datetime" ? Kind::datetime
                                          : Kind::duration);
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

bool RowReader::read_time(PyObject* source, int slot) {
  const std::optional<Wide> nanoseconds = types_->times.nanoseconds(source, kinds_[slot]);
  if (!nanoseconds) return false;
  const Wide value = *nanoseconds / Wide{time_unit_};
  values_[slot] = value.hi;
  lows_[slot] = value.lo;
  rounding_[slot] = kIntegerRounding;
  any_lows_ = true;
  return true;
}

bool RowReader::read_value(PyObject* source, int slot) {
  return kinds_[slot] == Kind::number ? read_number(source, slot) : read_time(source, slot);
}

bool RowReader::read_array(PyObject* source, const Part& part) {
  const auto array = py::reinterpret_borrow<py::array>(source);
  const py::ssize_t last = array.ndim() - 1;
  const bool one_row = last == 0 || (last == 1 && array.shape()[0] == 1);
  if (part.has_times || !one_row || array.shape()[last] != part.width) return false;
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

// Whether a sequence has no names, or those of the part in their order, as a named tuple may.
bool RowReader::in_order(PyObject* source, const Part& part) {
  if (part.names.empty() || PyTuple_CheckExact(source) || PyList_Check(source)) return true;
  const py::object fields = py::getattr(py::type::handle_of(source), types_->fields, py::none());
  if (!PyTuple_CheckExact(fields.ptr()) || py::len(fields) != part.names.size()) return true;
  for (int j = 0; j < part.width; ++j) {
    PyObject* const field = PyTuple_GET_ITEM(fields.ptr(), j);
    if (!PyUnicode_Check(field)) return false;
    // A name that is no identifier has been replaced by an underscore and its position.
    const bool replaced = PyUnicode_GET_LENGTH(field) > 0 && PyUnicode_READ_CHAR(field, 0) == '_';
    if (!replaced && PyUnicode_Compare(field, part.names[j].ptr()) != 0) return false;
  }
  return true;
}

bool RowReader::read_part(PyObject* source, const Part& part) {
  if (PyList_Check(source) || PyTuple_Check(source)) {
    if (PySequence_Fast_GET_SIZE(source) != part.width || !in_order(source, part)) return false;
    PyObject** items = PySequence_Fast_ITEMS(source);
    for (int j = 0; j < part.width; ++j) {
      if (!read_value(items[j], part.first + j)) return false;
    }
    return true;
  }
  if (Py_IS_TYPE(source, as_type(types_->ndarray))) return read_array(source, part);
  if (PyDict_CheckExact(source)) {
    if (part.names.empty() || PyDict_GET_SIZE(source) != part.width) return false;
    for (int j = 0; j < part.width; ++j) {
      PyObject* item = PyDict_GetItem(source, part.names[j].ptr());
      if (!item && !part.numbers.empty()) item = PyDict_GetItem(source, part.numbers[j].ptr());
      if (!item || !read_value(item, part.first + j)) return false;
    }
    return true;
  }
  return part.width == 1 && read_value(source, part.first);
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
