#include "bindings/common.hpp"
#include "gramian/robust/fit.hpp"

namespace gramian::bindings {
namespace {

using robust::Method;
using robust::Result;

// The solution under the final weights, and the fields of the Python side's Outcome.
py::tuple fit(const BoundData& data, Method method, bool intercept, int degree, double threshold,
              std::int64_t h, std::uint64_t seed, int threads) {
  if (degree > 0 && data.x.size() != 1) throw py::value_error("a polynomial has one predictor");
  // NumPy asks for huge pages, which spares most of the page faults of a first pass.
  const auto padded = static_cast<std::size_t>(round_up(data.rows, kMaxLanes));
  py::array_t<double> sizes(padded), weights(padded);
  py::array_t<bool> inliers(data.rows), outliers(data.rows);
  const robust::Workspace space{{sizes.mutable_data(), padded}, {weights.mutable_data(), padded}};
  const robust::Flags flags{std::span(inliers.mutable_data(), data.rows),
                            std::span(outliers.mutable_data(), data.rows)};
  Result result = unlocked([&] {
    return robust::fit(data, {method, intercept, degree, threshold, h, seed, threads}, space,
                       flags);
  });
  return py::make_tuple(
      std::move(*result.solution),
      py::dict("weights"_a = weights[py::slice(0, data.rows, 1)], "inliers"_a = inliers,
               "outliers"_a = outliers, "raw_params"_a = to_array(result.raw_params),
               "objective"_a = result.objective, "scale"_a = result.scale,
               "threshold"_a = result.threshold, "rows"_a = result.rows, "h"_a = result.h,
               "steps"_a = result.steps, "converged"_a = result.converged,
               "covariance_root"_a = to_array(result.covariance_root),
               "deviation"_a = to_array(result.deviation), "df_resid"_a = result.df_resid));
}

const Topic topic("robust", [](py::module_& module) {
  py::enum_<Method>(module, "Method")
      .value("huber", Method::huber)
      .value("bisquare", Method::bisquare)
      .value("mm", Method::mm)
      .value("lts", Method::lts)
      .value("lmeds", Method::lmeds)
      .value("ransac", Method::ransac);
  module.def("fit", &fit);
});

}  // namespace
}  // namespace gramian::bindings
