// Python's and NumPy's single dates and durations, read without running any Python code.
#pragma once

#include "bindings/common.hpp"

namespace gramian::bindings {

enum class Kind { number, datetime, duration };

class TimeScalars {
 public:
  TimeScalars();

  // Since 1970 in UTC for a datetime; NaN for NaT. Nothing if `source` is of another kind, or
  // needs a calendar, a time zone or a subclass to be understood.
  std::optional<Wide> nanoseconds(PyObject* source, Kind kind) const;

 private:
  py::object datetime64_, timedelta64_;
};

}  // namespace gramian::bindings
