#include "bindings/keys.hpp"
#include "gramian/many/groups.hpp"
#include "gramian/many/rolling.hpp"
#include "gramian/many/rows.hpp"
#include "gramian/solve/solution.hpp"

namespace gramian::bindings {
namespace {

using Options = std::tuple<bool, double, bool, bool, std::int64_t>;
using Codes = py::array_t<std::int32_t, py::array::c_style>;
using Categories = std::vector<std::tuple<Codes, std::vector<int>, std::vector<bool>>>;

std::vector<DummyTerms> dummy_terms(const Categories& categories, const Data& data) {
  std::vector<DummyTerms> converted;
  for (const auto& [codes, levels, relative] : categories) {
    if (codes.size() != data.rows || levels.size() != data.x.size() ||
        relative.size() != data.x.size()) {
      throw py::value_error("a category has a code for each row, and a level for each term");
    }
    converted.push_back({codes.data(), levels, relative});
  }
  return converted;
}

// Returns (params, bse, rsquared, nobs, ok, the number of ill-conditioned fits), with None for
// what was not asked for.
template <class Fit>
py::tuple fit_many(const Data& data, std::int64_t count, const Options& options,
                   const Categories& categories, bool with_nobs, Fit fit) {
  const auto [intercept, ridge, frequency, stats, min_rows] = options;
  if (data.basis || data.targets() == 0) throw py::value_error("need plain terms, and a target");
  ManyResults results{many_model(data, {intercept, ridge, frequency}, stats, min_rows), count,
                      dummy_terms(categories, data)};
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
  results.statuses = reinterpret_cast<FitStatus*>(flags);  // In the end none is doubtful.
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
                           const Options& options, const Categories& categories, int threads) {
    if (window < 1) throw py::value_error("a window has at least one row");
    return fit_many(
        data, data.rows, options, categories, data.weights || data.drop_missing,
        [&](ManyResults& results) { fit_rolling(data, window, first_wanted, threads, results); });
  });
  module.def("groups", [](const BoundData& data, const BoundCoder& keys, const Options& options,
                          const Categories& categories, int threads) {
    if (keys.rows() != data.rows) throw py::value_error("the columns' lengths differ");
    return fit_many(data, keys.count(), options, categories, true,
                    [&](ManyResults& results) { fit_groups(data, keys, threads, results); });
  });
});

}  // namespace
}  // namespace gramian::bindings
