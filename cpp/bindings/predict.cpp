// Predictions and residuals of plain arrays in one call: for a few rows, each call costs more than
// the work.
#include "bindings/common.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian::bindings {
namespace {

bool holds_numbers(const py::array& array, int width) {
  const bool fits = array.ndim() == 2 ? array.shape(1) == width : array.ndim() == 1 && width == 1;
  return fits && std::string_view("fiub").find(array.dtype().kind()) != std::string_view::npos;
}

// `y` may be None. Returns None if anything is amiss, which is for the general way in to explain.
py::object of_arrays(const Predictor& predictor, const py::array& x, py::handle y, bool flat) {
  const int targets = predictor.slopes.rows();
  if (!holds_numbers(x, predictor.slopes.columns()) || (flat && targets != 1)) return py::none();
  if (!y.is_none()) {
    const auto observed = y.cast<py::array>();
    if (!holds_numbers(observed, targets) || observed.shape(0) != x.shape(0)) return py::none();
  }
  const BoundData data(x, y, py::none(), true);
  auto out = flat ? py::array_t<double>(data.rows)
                  : py::array_t<double>({data.rows, std::int64_t{targets}});
  double* const values = out.mutable_data();
  try {
    unlocked([&] { predictor.evaluate(data, values, 0); });
  } catch (const BadValue&) {
    return py::none();
  }
  return out;
}

const Topic topic("predict", [](py::module_& module) { module.def("of_arrays", of_arrays); });

}  // namespace
}  // namespace gramian::bindings
