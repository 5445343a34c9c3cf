#include "bindings/keys.hpp"
#include "gramian/many/groups.hpp"
#include "gramian/many/rolling.hpp"
#include "gramian/many/rows.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::bindings {
namespace {

using Options = std::tuple<bool, double, bool, bool, std::int64_t>;

// Returns (params, bse, rsquared, nobs, ok, the number of ill-conditioned fits), with None for
// what was not asked for.
template <class Fit>
py::tuple fit_many(const Data& data, std::int64_t count, const Options& options, bool with_nobs,
                   Fit fit) {
  const auto [intercept, ridge, frequency, stats, min_rows] = options;
  if (data.basis || data.targets() == 0) throw py::value_error("need plain terms, and a target");
  Results results{many_model(data, {intercept, ridge, frequency}, stats, min_rows), count};
  const auto allocate = [count]<class T>(T*& values, auto... tail) -> py::object {
    py::array_t<T> array(std::vector<py::ssize_t>{count, tail...});
    values = array.mutable_data();
    return array;
  };
  const int targets = data.targets(), parameters = results.model.parameters();
  bool* flags;
  const py::object params = allocate(results.params, targets, parameters);
  const py::object bse = stats ? allocate(results.bse, targets, parameters) : py::none();
  const py::object rsquared = stats ? allocate(results.rsquared, targets) : py::none();
  const py::object nobs = !with_nobs                  ? py::none()
                          : frequency && data.weights ? allocate(results.weights)
                                                      : allocate(results.rows);
  const py::object ok = allocate(flags);
  results.verdicts = reinterpret_cast<Verdict*>(flags);  // In the end none is doubtful.
  unlocked([&] {
    try {
      fit(results);
    } catch (const BadValue& fault) {
      throw_first_fault(data, fault);
    }
  });
  return py::make_tuple(params, bse, rsquared, nobs, ok, results.ill_conditioned.load());
}

const Topic topic("many", [](py::module_& module) {
  module.def("rolling", [](const BoundData& data, std::int64_t window, std::int64_t first_wanted,
                           const Options& options, int threads) {
    if (window < 1) throw py::value_error("a window has at least one row");
    return fit_many(
        data, data.rows, options, data.weights || data.drop_missing,
        [&](Results& results) { fit_rolling(data, window, first_wanted, threads, results); });
  });
  module.def("groups", [](const BoundData& data, const BoundCoder& keys, const Options& options,
                          int threads) {
    if (keys.rows() != data.rows) throw py::value_error("the columns' lengths differ");
    return fit_many(data, keys.count(), options, true,
                    [&](Results& results) { fit_groups(data, keys, threads, results); });
  });
});

}  // namespace
}  // namespace gramian::bindings
