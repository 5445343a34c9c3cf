#include "gramian/base/cores.hpp"

#include "bindings/common.hpp"

namespace gramian::bindings {
namespace {

const Topic topic("cores", [](py::module_& module) {
  module.def("default_threads", default_threads);
  module.def("cpu_quota", cpu_quota, "root"_a = "");
});

}  // namespace
}  // namespace gramian::bindings
