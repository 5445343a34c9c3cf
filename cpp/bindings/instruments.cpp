// Two-stage least squares. A stage is its Moments and its Recast, as a plain dict.
#include "bindings/whitening.hpp"
#include "gramian/instruments/two_stage.hpp"

namespace gramian::bindings {
namespace {

py::tuple to_tuple(Stage stage) {
  return py::make_tuple(std::move(stage.moments), to_plain(stage.recast));
}

py::dict tests_of(const TwoStage& stages) {
  StageTests tests = unlocked([&] { return stages.tests(); });
  return py::dict("regression"_a = to_tuple(std::move(tests.regression)),
                  "instruments"_a = to_plain(tests.instruments),
                  "targets"_a = to_plain(tests.targets),
                  "without_controls"_a = to_plain(tests.without_controls),
                  "with_controls"_a = to_plain(tests.with_controls), "controls"_a = tests.controls);
}

const Topic topic("instruments", [](py::module_& module) {
  py::class_<TwoStage>(module, "TwoStage")
      .def(py::init(
          [](const Moments& moments, int endogenous, int instruments, bool intercept, int threads) {
            return unlocked(
                [&] { return TwoStage(moments, endogenous, instruments, intercept, threads); });
          }))
      .def_readonly("endogenous_rank", &TwoStage::endogenous_rank)
      .def_readonly("instrument_rank", &TwoStage::instrument_rank)
      .def_readonly("fitted_rank", &TwoStage::fitted_rank)
      .def("first_stage",
           [](const TwoStage& stages) { return unlocked([&] { return stages.first_stage(); }); })
      .def("second_stage",
           [](const TwoStage& stages) {
             return to_tuple(unlocked([&] { return stages.second_stage(); }));
           })
      .def("tests", &tests_of);
});

}  // namespace
}  // namespace gramian::bindings
