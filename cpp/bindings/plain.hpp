// Converts the core's plain structs to and from Python's: dicts, lists, arrays and numbers.
#pragma once

#include "bindings/common.hpp"

namespace gramian::bindings {

// A struct takes part through a specialisation whose `each(value, visit)` calls visit(name, field).
template <class T>
struct Fields;

template <>
struct Fields<PowerBasis> {
  static void each(auto& basis, auto visit) {
    visit("degree", basis.degree);
    visit("centre", basis.centre.hi);
    visit("low_centre", basis.centre.lo);
    visit("gain", basis.gain);
    visit("rounding", basis.rounding);
  }
};

template <class T>
using Packed = py::array_t<T, py::array::c_style | py::array::forcecast>;

template <class T>
py::object to_plain(const T& value) {
  if constexpr (std::is_same_v<T, Matrix>) {
    return to_array(value);
  } else if constexpr (std::is_enum_v<T>) {
    return py::int_(static_cast<int>(value));
  } else if constexpr (std::is_arithmetic_v<T>) {
    return py::cast(value);
  } else if constexpr (!std::ranges::range<T>) {
    py::dict fields;
    Fields<T>::each(value,
                    [&](const char* name, const auto& field) { fields[name] = to_plain(field); });
    return fields;
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    return py::array_t<typename T::value_type>(std::ssize(value), value.data());
  } else {
    py::list items;
    for (const auto& item : value) items.append(to_plain(item));
    return items;
  }
}

template <class T>
T from_plain(py::handle plain) {
  T value{};
  if constexpr (std::is_same_v<T, Matrix>) {
    const auto array = plain.cast<Packed<double>>();
    if (array.ndim() != 2) throw py::value_error("a matrix needs two dimensions");
    value = Matrix(array.shape(0), array.shape(1));
    std::copy_n(array.data(), array.size(), value[0]);
  } else if constexpr (std::is_enum_v<T>) {
    value = static_cast<T>(plain.cast<int>());
  } else if constexpr (std::is_arithmetic_v<T>) {
    value = plain.cast<T>();
  } else if constexpr (!std::ranges::range<T>) {
    Fields<T>::each(
        value, [&]<class F>(const char* name, F& field) { field = from_plain<F>(plain[name]); });
  } else if constexpr (std::is_arithmetic_v<typename T::value_type>) {
    const auto array = plain.cast<Packed<typename T::value_type>>();
    value.assign(array.data(), array.data() + array.size());
  } else {
    for (const py::handle item : plain) value.push_back(from_plain<typename T::value_type>(item));
  }
  return value;
}

template <class T>
auto pickle_as_plain() {
  return py::pickle([](const T& value) { return to_plain(value); },
                    [](const py::object& plain) { return from_plain<T>(plain); });
}

}  // namespace gramian::bindings
