#include "gramian/inference/points.hpp"

#include "bindings/common.hpp"

namespace gramian::bindings {
namespace {

using WordPair = std::pair<double, double>;
using NamedAxis = std::pair<std::string, WordPair>;

Points::Axis axis(const NamedAxis& named) {
  constexpr std::array kNames{"predictor", "observed", "fitted", "residual"};
  const auto& [name, origin] = named;
  const auto found = std::ranges::find(kNames, name);
  if (found == kNames.end()) throw py::value_error("no such quantity: " + name);
  return {static_cast<Points::Quantity>(found - kNames.begin()), {origin.first, origin.second}};
}

// A column of origin + each of `steps`, in double-double.
View from_origin(WordPair origin, const py::array_t<double>& steps) {
  const auto step = steps.unchecked<1>();
  const std::int64_t rows = step.size();
  const bool constant = steps.strides(0) == 0;  // A broadcast value is stored once.
  std::vector<double> words;
  for (std::int64_t i = 0; i < rows && (i == 0 || !constant); ++i) {
    const Wide sum = Wide{origin.first, origin.second} + Wide{step(i)};
    words.insert(words.end(), {sum.hi, sum.lo});
  }
  const py::array owner = to_array(words);
  const Strided values{static_cast<const std::byte*>(owner.data()),
                       constant ? 0 : std::ptrdiff_t{sizeof(Wide)}};
  return {rows, {{Type::wide, false, {1}, {{0, rows, values, {}}}}}, {owner}};
}

const Topic topic("points", [](py::module_& module) {
  module.def("from_origin", from_origin);
  using P = const Points&;
  py::class_<Points>(module, "Points")
      .def(py::init([](const BoundData& data, const Predictor& predictor, int target,
                       const NamedAxis& across, const NamedAxis& up, bool frequency, int threads) {
             return Points(data, predictor, target, axis(across), axis(up), frequency, threads);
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
