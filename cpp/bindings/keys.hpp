#pragma once

#include "bindings/common.hpp"
#include "gramian/keys/key_coder.hpp"

namespace gramian::bindings {

// A KeyCoder, with whatever keeps its column alive: _core.keys.Coder in Python.
struct BoundCoder : KeyCoder {
  std::vector<py::object> owners;
};

}  // namespace gramian::bindings
