#pragma once

#include "bindings/plain.hpp"
#include "gramian/inference/whitening.hpp"

namespace gramian::bindings {

template <>
struct Fields<Recast> {
  static void each(auto& recast, auto visit) {
    visit("shifts", recast.shifts);
    visit("high", recast.high);
    visit("low", recast.low);
    visit("in_terms", recast.in_terms);
    visit("in_residuals", recast.in_residuals);
  }
};

// A Whitening, with the solution that it refers to: _core.inference.Whitening in Python.
struct BoundWhitening : Whitening {
  using Omitted = std::optional<std::pair<int, int>>;

  // Given the place of the dummies that data may omit, it is by level; or if `whole`, in the same
  // coordinates for data that has every column. `plain_recast` may be None.
  BoundWhitening(py::object solved, Omitted omitted, bool whole, py::handle plain_recast);

  py::object owner;
  Omitted omitted;
  bool whole;
};

}  // namespace gramian::bindings
