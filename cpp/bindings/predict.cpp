// Predictions and residuals of plain numbers in one call: for a few rows, each call costs more than
// the work.
#include "bindings/data.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian::bindings {
namespace {

// The rows of an array of numbers that has `width` columns; else -1.
std::int64_t rows_of(const py::array& array, int width) {
  const bool fits = array.ndim() == 2 ? array.shape(1) == width : array.ndim() == 1 && width == 1;
  return fits && is_plain_array(array) ? array.shape(0) : -1;
}

// `y` may be None. Returns None if anything is amiss, which is for the general way in to explain.
py::object of_numbers(const Predictor& predictor, const py::array& x, const py::object& y,
                      bool flat, bool drop, int threads) {
  const std::int64_t targets = predictor.slopes.rows(),
                     rows = rows_of(x, predictor.slopes.columns());
  if (rows < 0 || (flat && targets != 1) || (!y.is_none() && rows_of(y, targets) != rows)) {
    return py::none();
  }
  auto out = flat ? py::array_t<double>(rows) : py::array_t<double>({rows, targets});
  double* const values = out.mutable_data();
  const BoundData data(x, y, py::none(), drop);
  try {
    unlocked([&] { predictor.evaluate(data, values, threads); });
  } catch (const BadValue&) {
    return py::none();
  }
  return out;
}

const Topic topic("predict", [](py::module_& module) { module.def("of_numbers", of_numbers); });

}  // namespace
}  // namespace gramian::bindings
