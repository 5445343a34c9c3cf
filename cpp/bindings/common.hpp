// What every file of bindings needs.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <memory>
#include <span>

#include "gramian/base/matrix.hpp"
#include "gramian/input/data.hpp"

namespace gramian::bindings {

namespace py = pybind11;
using namespace py::literals;

// Adds a topic's names to a module. A file declares one as a constant, to be run on import.
// The core's topics ("" for a submodule) run first; the others fill _core.<submodule>.
struct Topic {
  Topic(const char* submodule, void (*bind)(py::module_&));
};

// Lets go of the GIL for as long as it lives. Unlike pybind11's, it is safe on a daemon thread
// while Python ends.
class Released {
 public:
  Released();
  Released(const Released&) = delete;
  ~Released();
};

// Runs work() without the GIL. Its checkpoints raise KeyboardInterrupt.
template <class Work>
auto unlocked(Work work) {
  const Released released;
  return work();
}

// Columns, with whatever keeps their memory alive. Copy and destroy it only with the GIL held.
struct View {
  std::int64_t rows = 0;
  std::vector<Column> columns;
  std::vector<py::object> owners;
};

// `source` is a View, or a NumPy array of numbers with one or two dimensions.
View view_of(py::handle source);

// Data, likewise: _core.Data in Python. Pass it to the core by reference.
struct BoundData : Data {
  // `y` and `weights` may be None.
  BoundData(py::handle x, py::handle y, py::handle weights, bool drop_missing);

  std::vector<py::object> owners;
};

// Copies, as new NumPy arrays.
py::array_t<double> to_array(std::span<const double> values);
py::array_t<double> to_array(const Matrix& matrix);

}  // namespace gramian::bindings
