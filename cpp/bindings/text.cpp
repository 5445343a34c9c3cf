// The shape of a block of delimited text.
#include <string_view>

#include "bindings/common.hpp"
#include "gramian/text/survey.hpp"

namespace gramian::bindings {
namespace {

Survey survey(const py::bytes& block, char separator) {
  const std::string_view text = block;
  return unlocked([&] { return text_kernels().survey(text.data(), std::ssize(text), separator); });
}

const Topic topic("text", [](py::module_& module) {
  py::class_<Survey>(module, "Survey")
      .def(py::init(&survey), "block"_a, "separator"_a = ',')
      .def_readonly("lines", &Survey::lines)
      .def_readonly("fields", &Survey::fields)
      .def_readonly("quoted", &Survey::quoted)
      .def_readonly("open_quote", &Survey::open_quote)
      .def_readonly("hashed", &Survey::hashed)
      .def_readonly("faint", &Survey::faint);
});

}  // namespace
}  // namespace gramian::bindings
