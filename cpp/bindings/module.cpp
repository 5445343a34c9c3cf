#include <cstdlib>

#include "bindings/common.hpp"
#include "gramian/parallel/interrupt.hpp"
#include "gramian/parallel/threads.hpp"
#include "gramian/simd/read_once.hpp"

namespace gramian::bindings {
namespace {

auto& topics() {
  static std::vector<std::pair<std::string, void (*)(py::module_&)>> all;
  return all;
}

void check_signals() {
  py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_machine(py::module_& module) {
  if (const char* name = std::getenv("GRAMIAN_SIMD"); name && *name) set_target(name);
  module.def("simd_targets", supported_targets);
  module.def("simd_target", [] { return supported_targets()[static_cast<int>(active_target())]; });
  module.def("limit_threads", limit_threads);
  module.def("set_simd_target", set_target);
  module.def(
      "read_once",
      [](const std::vector<py::array>& arrays, int threads) {
        std::vector<std::span<const double>> spans;
        for (const py::array& array : arrays) {
          if (!(array.flags() & (py::array::c_style | py::array::f_style))) {
            throw py::value_error("read_once takes contiguous arrays");
          }
          spans.emplace_back(static_cast<const double*>(array.data()), array.nbytes() / 8);
        }
        return unlocked([&] { return read_once(spans, threads); });
      },
      "arrays"_a, "threads"_a = 0);
}

}  // namespace

Topic::Topic(const char* submodule, void (*bind)(py::module_&)) {
  topics().emplace_back(submodule, bind);
}

py::array_t<double> to_array(std::span<const double> values) {
  py::array_t<double> array(std::ssize(values));
  std::ranges::copy(values, array.mutable_data());
  return array;
}

py::array_t<double> to_array(const Matrix& matrix) {
  py::array_t<double> array({matrix.rows(), matrix.columns()});
  std::copy_n(matrix[0], array.size(), array.mutable_data());
  return array;
}

}  // namespace gramian::bindings

PYBIND11_MODULE(_core, module) {
  using namespace gramian::bindings;
  gramian::set_interrupt_hook(check_signals);
  bind_machine(module);
  std::ranges::stable_sort(topics(), {}, [](const auto& topic) { return topic.first; });
  for (const auto& [name, bind] : topics()) {
    py::module_ home = name.empty() ? module : module.def_submodule(name.c_str());
    bind(home);
  }
}
