#include "bindings/time_scalars.hpp"

#include <datetime.h>

#include <chrono>

namespace gramian::bindings {
namespace {

// PyDatetimeScalarObject and PyTimedeltaScalarObject of NumPy's C API.
struct NumpyTime {
  PyObject head;
  std::int64_t ticks;
  int unit, multiple;
};

// Nanoseconds by NPY_DATETIMEUNIT; 0 for years, months, and a number that is not in use.
constexpr double kTicks[]{0, 0, 604800e9, 0, 86400e9, 3600e9, 60e9, 1e9, 1e6, 1e3, 1};

std::optional<Wide> from_numpy(const NumpyTime& time) {
  if (time.ticks == kNotATime) return Wide{kNaN};
  if (time.unit >= std::ssize(kTicks) || kTicks[time.unit] == 0 || time.multiple != 1) return {};
  const Wide parts = halves(time.ticks);
  return exact_sum(parts.hi, parts.lo) * Wide{kTicks[time.unit]};
}

Wide from_parts(double days, int seconds, int microseconds) {
  return exact_product(days * 86400 + seconds, 1e9) + Wide{microseconds * 1e3};
}

std::optional<Wide> from_datetime(PyObject* time) {
  PyObject* const zone = PyDateTime_DATE_GET_TZINFO(time);
  if (zone != Py_None && zone != PyDateTime_TimeZone_UTC) return {};
  const std::chrono::sys_days day = std::chrono::year(PyDateTime_GET_YEAR(time)) /
                                    PyDateTime_GET_MONTH(time) / PyDateTime_GET_DAY(time);
  const int minutes = PyDateTime_DATE_GET_HOUR(time) * 60 + PyDateTime_DATE_GET_MINUTE(time);
  return from_parts(day.time_since_epoch().count(), minutes * 60 + PyDateTime_DATE_GET_SECOND(time),
                    PyDateTime_DATE_GET_MICROSECOND(time));
}

}  // namespace

TimeScalars::TimeScalars() {
  PyDateTime_IMPORT;
  if (!PyDateTimeAPI) throw py::error_already_set();
  const py::module_ numpy = py::module_::import("numpy");
  datetime64_ = numpy.attr("datetime64");
  timedelta64_ = numpy.attr("timedelta64");
}

std::optional<Wide> TimeScalars::nanoseconds(PyObject* source, Kind kind) const {
  if (py::type::handle_of(source).is(kind == Kind::datetime ? datetime64_ : timedelta64_)) {
    return from_numpy(*reinterpret_cast<const NumpyTime*>(source));
  }
  if (kind == Kind::datetime && PyDateTime_CheckExact(source)) return from_datetime(source);
  if (kind == Kind::duration && PyDelta_CheckExact(source)) {
    return from_parts(PyDateTime_DELTA_GET_DAYS(source), PyDateTime_DELTA_GET_SECONDS(source),
                      PyDateTime_DELTA_GET_MICROSECONDS(source));
  }
  return {};
}

}  // namespace gramian::bindings
