// Predictions for a plain array in one call: for a few rows, each call costs more than the work.
#include "bindings/common.hpp"
#include "gramian/predict/predictor.hpp"

namespace gramian::bindings {
namespace {

// None if anything is amiss, which is for the general way in to explain.
py::object of_array(const Predictor& predictor, const py::array& x, bool flat, bool drop_missing) {
  const int terms = predictor.slopes.columns();
  const bool fits = x.ndim() == 2 ? x.shape(1) == terms : x.ndim() == 1 && terms == 1;
  if (!fits || (flat && predictor.slopes.rows() != 1) ||
      std::string_view("fiub").find(x.dtype().kind()) == std::string_view::npos) {
    return py::none();
  }
  const BoundData data(x, py::none(), py::none(), drop_missing);
  auto out = flat ? py::array_t<double>(data.rows)
                  : py::array_t<double>({data.rows, std::int64_t{predictor.slopes.rows()}});
  double* const values = out.mutable_data();
  try {
    unlocked([&] { predictor.evaluate(data, values, 0); });
  } catch (const BadValue&) {
    return py::none();
  }
  return out;
}

const Topic topic("predict", [](py::module_& module) { module.def("of_array", of_array); });

}  // namespace
}  // namespace gramian::bindings
