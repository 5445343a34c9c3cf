#pragma once

#include "bindings/common.hpp"

namespace gramian::bindings {

// Whether this is a NumPy array of numbers, and of no subclass.
bool is_plain_array(py::handle source);

// The first column of an array with one or two dimensions.
Column first_column(const py::array& array);

}  // namespace gramian::bindings
