// Views of Python's arrays, and the faults that are found in them.
#include "bindings/data.hpp"

#include <bit>

#include "bindings/arrow.hpp"
#include "bindings/plain.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/solve/powers.hpp"

namespace gramian::bindings {
namespace {

// Other packages add dtypes that have the kinds of NumPy's own, such as floats of one byte.
char kind_of(const py::dtype& dtype) {
  constexpr int kNumpysOwn = 24;  // NPY_NTYPES_LEGACY
  return dtype.num() >= 0 && dtype.num() < kNumpysOwn ? dtype.kind() : '?';
}

Type type_of(const py::dtype& dtype) {
  const auto size = static_cast<unsigned>(dtype.itemsize());
  const auto of_size = [size](Type narrowest) {
    return static_cast<Type>(static_cast<int>(narrowest) + std::countr_zero(size));
  };
  switch (kind_of(dtype)) {
    case 'f':
      return size == 8   ? Type::f64
             : size == 4 ? Type::f32
             : size == 2 ? Type::f16
                         : Type::long_double;
    case 'i':
      return of_size(Type::i8);
    case 'u':
    case 'b':
      return of_size(Type::u8);
    case 'm':
    case 'M':
      return Type::time;
    default:
      throw py::type_error("cannot fit values of dtype " +
                           py::str(py::handle(dtype)).cast<std::string>());
  }
}

Strided column_of(const py::array& array, py::ssize_t j) {
  const py::ssize_t offset = array.ndim() == 2 ? j * array.strides(1) : 0;
  return {static_cast<const std::byte*>(array.data()) + offset, array.strides(0)};
}

// Appends the columns of a View or an array, and returns their rows.
std::int64_t append(py::handle source, std::vector<Column>& columns,
                    std::vector<py::object>& owners) {
  owners.push_back(py::reinterpret_borrow<py::object>(source));
  if (!py::isinstance<py::array>(source)) {
    const View& view = source.cast<const View&>();
    columns.insert(columns.end(), view.columns.begin(), view.columns.end());
    return view.rows;
  }
  const auto array = py::reinterpret_borrow<py::array>(source);
  if (array.ndim() != 1 && array.ndim() != 2) throw py::value_error("need 1 or 2 dimensions");
  const py::ssize_t width = array.ndim() == 2 ? array.shape(1) : 1;
  const py::ssize_t gap = array.strides(array.ndim() - 1);
  const Column first = first_column(array);
  if (columns.empty()) columns.reserve(width);
  for (py::ssize_t j = 0; j < width; ++j) {
    columns.emplace_back(first).segments[0].values.data += j * gap;
  }
  return array.shape(0);
}

View masked_view(const py::array& values, const std::optional<py::array>& mask) {
  View view = view_of(values);
  if (!mask) return view;
  if (mask->itemsize() != 1 || !mask->attr("shape").equal(values.attr("shape"))) {
    throw py::value_error("a mask must be boolean, and shaped as its values");
  }
  for (int j = 0; Column& column : view.columns) column.segments[0].mask = column_of(*mask, j++);
  view.owners.push_back(*mask);
  return view;
}

void check_rows(std::int64_t rows, std::int64_t expected) {
  if (rows != expected) throw py::value_error("the columns' lengths differ");
}

View join(const py::list& parts) {
  View view;
  for (bool first = true; py::handle part : parts) {
    const std::int64_t rows = append(part, view.columns, view.owners);
    if (!std::exchange(first, false)) check_rows(rows, view.rows);
    view.rows = rows;
  }
  return view;
}

// Whether every value of a column is missing.
bool is_blank(const View& view, std::size_t j) {
  const Column& column = view.columns.at(j);
  for (std::int64_t row = 0; row < view.rows; ++row) {
    if (!std::isnan(column.at(row).hi)) return false;
    checkpoint(50);
  }
  return true;
}

void bind_view(py::module_& module) {
  py::class_<View>(module, "View")
      .def(py::init(&masked_view), "values"_a, "mask"_a = py::none())
      .def_static("from_arrow", &view_of_arrow)
      .def_static("join", &join)
      .def_readonly("rows", &View::rows)
      .def_property_readonly("width", [](const View& view) { return view.columns.size(); })
      .def("is_blank", &is_blank)
      .def("scaled", [](View view, double numerator, double denominator) {
        for (Column& column : view.columns) column.scale = Wide{numerator} / Wide{denominator};
        return view;
      });
}

void bind_data(py::module_& module) {
  py::class_<PowerBasis>(module, "PowerBasis")
      .def_readonly("degree", &PowerBasis::degree)
      .def("state", &to_plain<PowerBasis>)
      .def_static("from_state", &from_plain<PowerBasis>)
      .def(pickle_as_plain<PowerBasis>());
  const auto one_predictor = [](const Data& data) {
    if (data.x.size() != 1) throw py::value_error("a polynomial has one predictor");
  };
  py::class_<BoundData>(module, "Data")
      .def(py::init([=](py::handle x, py::handle y, py::handle weights, bool drop_missing,
                        std::optional<PowerBasis> basis) {
        BoundData data(x, y, weights, drop_missing);
        if ((data.basis = basis)) one_predictor(data);
        return data;
      }))
      .def_property_readonly("rows", [](const BoundData& data) { return data.rows; })
      .def("omit",
           [](BoundData& data, int first, int count,
              const py::array_t<std::int16_t, py::array::c_style>& which) {
             const std::span<const std::int16_t> each(which.data(), which.size());
             check_rows(which.size(), data.rows);
             if (first < 0 || first > data.terms() ||
                 std::ranges::any_of(each, [=](int d) { return d < -1 || d >= count; })) {
               throw py::index_error("no such dummy");
             }
             data.owners.push_back(which);
             data.omitted = {first, count, which.data()};
           })
      .def("choose_basis", [=](const BoundData& data, int degree, int threads) {
        one_predictor(data);
        return unlocked([&] { return choose_basis(data, degree, threads); });
      });
}

// _core.BadValue carries (fault, role, column, row).
void bind_faults(py::module_& module) {
  static py::handle error = py::exception<BadValue>(module, "BadValue", PyExc_ValueError).release();
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    constexpr const char* kFaults[]{"missing", "infinite", "negative", "magnitude"};
    constexpr const char* kRoles[]{"X", "y", "weights"};
    try {
      if (thrown) std::rethrow_exception(thrown);
    } catch (const BadValue& bad) {
      py::set_error(error, py::make_tuple(kFaults[static_cast<int>(bad.fault)],
                                          kRoles[static_cast<int>(bad.role)], bad.column, bad.row));
    }
  });
}

const Topic topic("", [](py::module_& module) {
  bind_view(module);
  bind_data(module);
  bind_faults(module);
});

}  // namespace

bool is_plain_array(py::handle source) {
  if (Py_TYPE(source.ptr()) != py::detail::npy_api::get().PyArray_Type_) return false;
  const char kind = kind_of(py::reinterpret_borrow<py::array>(source).dtype());
  return kind == 'f' || kind == 'i' || kind == 'u' || kind == 'b';
}

Column first_column(const py::array& array) {
  const py::dtype dtype = array.dtype();
  const bool swapped =
      dtype.byteorder() == (std::endian::native == std::endian::little ? '>' : '<');
  return {type_of(dtype), swapped, {1}, {{0, array.shape(0), column_of(array, 0), {}}}};
}

View view_of(py::handle source) {
  View view;
  view.rows = append(source, view.columns, view.owners);
  return view;
}

BoundData::BoundData(py::handle x_source, py::handle y_source, py::handle weight_source,
                     bool drop) {
  owners.reserve(3);
  drop_missing = drop;
  rows = append(x_source, x, owners);
  if (!y_source.is_none()) check_rows(append(y_source, y, owners), rows);
  if (weight_source.is_none()) return;
  std::vector<Column> found;
  check_rows(append(weight_source, found, owners), rows);
  if (found.size() != 1) throw py::value_error("weights must be one column");
  weights = std::move(found[0]);
}

}  // namespace gramian::bindings
