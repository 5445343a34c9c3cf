#include "gramian/inference/points.hpp"

#include "bindings/common.hpp"

namespace gramian::bindings {
namespace {

Points::Quantity quantity(const std::string& name) {
  constexpr std::array kNames{"predictor", "observed", "fitted", "residual"};
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw py::value_error("no such quantity: " + name);
  return static_cast<Points::Quantity>(found - kNames.begin());
}

const Topic topic("points", [](py::module_& module) {
  using P = const Points&;
  py::class_<Points>(module, "Points")
      .def(py::init([](const BoundData& data, const Predictor& predictor, int target,
                       const std::string& across, const std::string& up, bool frequency,
                       int threads) {
             return Points(data, predictor, target, quantity(across), quantity(up), frequency,
                           threads);
           }),
           py::keep_alive<1, 2>(), py::keep_alive<1, 3>())
      .def("survey", [](P points) { return unlocked([&] { return points.survey(); }); })
      .def("count",
           [](P points, const Points::Box& box, int rows, int columns) {
             return to_array(unlocked([&] { return points.count(box, rows, columns); }));
           })
      .def("list", [](P points) { return to_array(unlocked([&] { return points.list(); })); });
});

}  // namespace
}  // namespace gramian::bindings
