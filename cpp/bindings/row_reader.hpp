// Reads one row of Python values in tens of nanoseconds, without running any Python code.
#pragma once

#include "bindings/common.hpp"
#include "gramian/streams/row_buffer.hpp"

namespace gramian::bindings {

class RowReader {
 public:
  explicit RowReader(py::handle schema);

  std::pair<int, int> widths() const { return {x_.width, y_.width}; }

  // Valid until the next call. Nothing unless the row has the right count of plain numbers:
  // Python then reads it, or says what is wrong. `weight` may be null.
  std::optional<RowBuffer::Row> read(PyObject* x, PyObject* y, PyObject* weight);

 private:
  struct Part {
    int first = 0, width = 0;
    bool has_times = false;
    std::vector<py::object> names;  // Empty unless they tell the columns apart.
  };

  struct Types {
    py::object ndarray, float32, boolean;  // NumPy's.
    std::vector<py::object> integers;
  };

  static const Types& types();
  static Part describe(py::handle labels, int first);
  bool read_part(PyObject* source, const Part& part);
  bool read_array(PyObject* source, const Part& part);
  bool read_number(PyObject* source, int slot);
  template <class T>
  void store(T value, int slot);

  const Types* types_ = &types();
  Part x_, y_;
  // A slot for each variable, and one for the weight.
  std::vector<double> values_, lows_, rounding_;
  bool any_lows_ = false;
};

}  // namespace gramian::bindings
