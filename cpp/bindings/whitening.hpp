#pragma once

#include "bindings/common.hpp"
#include "gramian/inference/whitening.hpp"

namespace gramian::bindings {

// A Whitening, with the solution that it refers to: _core.inference.Whitening in Python.
struct BoundWhitening : Whitening {
  using Omitted = std::optional<std::pair<int, int>>;

  // Given the place of the dummies that data may omit, it is by level; or if `whole`, in the same
  // coordinates for data that has every column.
  BoundWhitening(py::object solved, Omitted omitted, bool whole);

  py::object owner;
  Omitted omitted;
  bool whole;
};

}  // namespace gramian::bindings
