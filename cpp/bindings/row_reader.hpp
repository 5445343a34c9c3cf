// Reads one row of Python values in tens of nanoseconds, without running any Python code.
#pragma once

#include "bindings/time_scalars.hpp"
#include "gramian/streams/row_buffer.hpp"

namespace gramian::bindings {

class RowReader {
 public:
  // `time_unit` is in nanoseconds.
  RowReader(py::handle schema, double time_unit);

  std::pair<int, int> widths() const { return {x_.width, y_.width}; }

  // Valid until the next call. Nothing for any input but the common kinds with the right length:
  // Python then reads it, or says what is wrong. `weight` may be null.
  std::optional<RowBuffer::Row> read(PyObject* x, PyObject* y, PyObject* weight);

 private:
  struct Part {
    int first = 0, width = 0;
    bool has_times = false;
    std::vector<py::object> names;    // Empty unless they tell the columns apart.
    std::vector<py::object> numbers;  // The integers that the names spell, if they all do.
  };

  struct Types {
    TimeScalars times;
    py::object ndarray, float32, boolean;  // NumPy's.
    std::vector<py::object> integers;
    py::str fields{"_fields"};
  };

  static const Types& types();
  Part describe(py::handle labels);
  bool in_order(PyObject* source, const Part& part);
  bool read_part(PyObject* source, const Part& part);
  bool read_array(PyObject* source, const Part& part);
  bool read_number(PyObject* source, int slot);
  bool read_time(PyObject* source, int slot);
  bool read_value(PyObject* source, int slot);
  template <class T>
  void store(T value, int slot);

  double time_unit_;
  const Types* types_ = &types();
  Part x_, y_;
  // A slot for each variable, and one for the weight.
  std::vector<Kind> kinds_;
  std::vector<double> values_, lows_, rounding_;
  bool any_lows_ = false;
};

}  // namespace gramian::bindings
