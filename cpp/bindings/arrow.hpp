#pragma once

#include "bindings/common.hpp"
#include "gramian/keys/texts.hpp"

namespace gramian::bindings {

// One column, in place, from an object with __arrow_c_stream__ or __arrow_c_array__. Returns it
// with Arrow's format string; the view has no column if that is not a number's or a time's.
std::pair<View, std::string> view_of_arrow(py::handle source);

// The strings or bytes of such an object, which `owners` keep alive. Throws for any other type.
std::vector<TextSegment> texts_of_arrow(py::handle source, std::vector<py::object>& owners);

}  // namespace gramian::bindings
