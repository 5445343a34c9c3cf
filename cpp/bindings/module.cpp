#include <cstdlib>
#include <thread>
#include <utility>

#include "bindings/common.hpp"
#include "gramian/base/interrupt.hpp"
#include "gramian/base/read_once.hpp"
#include "gramian/base/threads.hpp"

namespace gramian::bindings {
namespace {

auto& topics() {
  static std::vector<std::pair<std::string, void (*)(py::module_&)>> all;
  return all;
}

thread_local PyThreadState* released_state = nullptr;  // Null while this thread has the GIL.

void release_gil() { released_state = PyEval_SaveThread(); }

// Before 3.14, a Python that is ending unwinds any thread that asks for the GIL, which aborts the
// process at the first destructor or catch-all. Such a thread sleeps here instead, as it does
// from 3.14 on.
[[gnu::noinline]] void take_gil() {
  struct Sleeper {
    bool unwinding = true;
    ~Sleeper() {
      while (unwinding) std::this_thread::sleep_for(std::chrono::hours(1));
    }
  } sleeper;
  PyEval_RestoreThread(std::exchange(released_state, nullptr));
  sleeper.unwinding = false;
}

#ifdef _WIN32
// On Windows an ending Python stops such a thread dead, and its workers would read its freed
// stack. Only the main thread handles signals, so no other asks for the GIL until its work is done.
unsigned long main_thread = 0;
#endif

void check_signals() {
#ifdef _WIN32
  if (PyThread_get_thread_ident() != main_thread) return;
#endif
  const bool released = released_state;
  if (released) take_gil();
  const std::exception_ptr error =
      PyErr_CheckSignals() == 0 ? nullptr : std::make_exception_ptr(py::error_already_set());
  if (released) release_gil();
  if (error) std::rethrow_exception(error);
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

Released::Released() { release_gil(); }
Released::~Released() { take_gil(); }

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
#ifdef _WIN32
  const py::object thread = py::module_::import("threading").attr("main_thread")();
  main_thread = thread.attr("ident").cast<unsigned long>();
#endif
  gramian::set_interrupt_hook(check_signals);
  bind_machine(module);
  std::ranges::stable_sort(topics(), {}, [](const auto& topic) { return topic.first; });
  for (const auto& [name, bind] : topics()) {
    py::module_ home = name.empty() ? module : module.def_submodule(name.c_str());
    bind(home);
  }
}
