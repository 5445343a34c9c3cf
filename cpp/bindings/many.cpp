#include "bindings/keys.hpp"
#include "gramian/many/forecast.hpp"
#include "gramian/many/group_moments.hpp"
#include "gramian/many/groups.hpp"
#include "gramian/many/rolling.hpp"
#include "gramian/many/targets.hpp"

namespace gramian::bindings {
namespace {

template <class T>
using Packed = py::array_t<T, py::array::c_style>;
using Options = std::tuple<bool, double, bool, bool, std::int64_t>;
using Rule = std::tuple<std::int64_t, std::int64_t, std::uint64_t, double, bool>;
using Codes = Packed<std::int32_t>;
using Categories = std::vector<std::tuple<Codes, std::vector<int>, std::vector<bool>>>;

void check_agree(bool sound) {
  if (!sound) throw py::value_error("the arrays of many fits do not agree");
}

// Null for None. Its values must be below `bound`.
template <class T>
const T* for_each_row(const std::optional<Packed<T>>& values, std::int64_t rows,
                      std::optional<std::int64_t> bound = {}) {
  if (!values) return nullptr;
  check_agree(values->size() == rows);
  T greatest = -1;
  for (T value : std::span(values->data(), bound ? rows : 0)) greatest = std::max(greatest, value);
  check_agree(greatest < static_cast<T>(bound.value_or(0)));
  return values->data();
}

std::vector<DummyTerms> dummy_terms(const Categories& categories, std::int64_t rows, int terms) {
  std::vector<DummyTerms> converted;
  for (const auto& [codes, levels, relative] : categories) {
    check_agree(codes.size() == rows && std::ssize(levels) == terms &&
                std::ssize(relative) == terms);
    converted.push_back({codes.data(), levels, relative});
  }
  return converted;
}

// Runs work() without the GIL, and names the first of the data's faults.
template <class Work>
void on_rows(const Data& data, Work work) {
  check_agree(!data.basis);
  unlocked([&] {
    try {
      work();
    } catch (const BadValue& fault) {
      throw_first_fault(data, fault);
    }
  });
}

enum class Nobs { known, rows, weights };

// Calls fit(model, arrays), and returns the tuple that the stub describes.
template <class Fit>
py::tuple fit_many(std::int64_t count, int terms, int targets, const Options& options,
                   std::span<const DummyTerms> categories, Nobs kind, Fit fit) {
  const auto [intercept, ridge, frequency, stats, min_rows] = options;
  const ManyModel model{terms, targets, intercept, frequency, stats, ridge, min_rows};
  FitArrays arrays{targets, categories};
  const auto allocate = [&]<class T>(T*& values, auto... tail) -> py::object {
    py::array_t<T> array(std::vector<py::ssize_t>{count, targets, tail...});
    values = array.mutable_data();
    return array;
  };
  bool* flags;
  const py::object params = allocate(arrays.params, model.parameters());
  const py::object bse = stats ? allocate(arrays.bse, model.parameters()) : py::none();
  const py::object rsquared = stats ? allocate(arrays.rsquared) : py::none();
  const py::object nobs = kind == Nobs::known  ? py::none()
                          : kind == Nobs::rows ? allocate(arrays.rows)
                                               : allocate(arrays.weights);
  const py::object ok = allocate(flags);
  arrays.statuses = reinterpret_cast<FitStatus*>(flags);  // In the end none is doubtful.
  const py::object baselines = allocate(arrays.baselines, std::ssize(categories));
  std::fill_n(arrays.baselines, count * targets * std::ssize(categories), 0);
  std::atomic<std::int64_t> ill_conditioned = 0;
  arrays.ill_conditioned = &ill_conditioned;
  Packed<double> remainders =
      py::module_::import("numpy").attr("zeros")(py::make_tuple(count, targets));
  std::atomic<bool> has_remainders = false;
  arrays.remainders = remainders.mutable_data();
  arrays.has_remainders = &has_remainders;
  fit(model, arrays);
  return py::make_tuple(params, bse, rsquared, nobs, ok, baselines,
                        has_remainders ? py::object(remainders) : py::none(),
                        ill_conditioned.load());
}

Nobs nobs_of(const Options& options, bool weighted) {
  return std::get<2>(options) && weighted ? Nobs::weights : Nobs::rows;
}

py::tuple rolling(const BoundData& data, const Rule& fields, const std::optional<Codes>& groups,
                  std::int32_t count, const std::optional<Packed<std::int64_t>>& times,
                  const Options& options, const Categories& categories, int threads) {
  const auto rule = std::apply([](auto... field) { return WindowRule{field...}; }, fields);
  check_agree(rule.rows > 0 && count > 0 && (times || !rule.in_time) &&
              (rule.in_time || !rule.span));
  const std::int32_t* const codes = for_each_row(groups, data.rows, count);
  const std::int64_t* const ticks = for_each_row(times, data.rows);
  const bool varies = data.weights || data.drop_missing || groups || rule.in_time;
  const Nobs nobs = rule.decays() ? Nobs::weights
                    : varies      ? nobs_of(options, data.weights.has_value())
                                  : Nobs::known;
  return fit_many(data.rows, data.terms(), data.targets(), options,
                  dummy_terms(categories, data.rows, data.terms()), nobs,
                  [&](const ManyModel& model, const FitArrays& arrays) {
                    on_rows(data, [&] {
                      const Timeline timeline(data.rows, codes, count, ticks, rule, threads);
                      fit_each_target(data, model, arrays, threads,
                                      [&](const Data& some, int most, auto& results) {
                                        fit_rolling(some, timeline, most, results);
                                      });
                    });
                  });
}

py::tuple fit_by_group(const BoundData& data, const BoundCoder& keys, const Options& options,
                       const Categories& categories, int threads) {
  check_agree(keys.rows() == data.rows);
  return fit_many(keys.count(), data.terms(), data.targets(), options,
                  dummy_terms(categories, data.rows, data.terms()),
                  nobs_of(options, data.weights.has_value()),
                  [&](const ManyModel& model, const FitArrays& arrays) {
                    on_rows(data, [&] {
                      fit_each_target(data, model, arrays, threads,
                                      [&](const Data& some, int most, auto& results) {
                                        fit_groups(some, keys, most, results);
                                      });
                    });
                  });
}

GroupRecords records_of(const Packed<double>& words, int terms, int categories) {
  check_agree(words.ndim() == 3 && words.shape(2) == GroupRecords::record_size(terms, categories));
  return {terms, static_cast<int>(words.shape(1)), categories, words.shape(0),
          const_cast<double*>(words.data())};
}

Packed<double> record(const BoundData& data, const BoundCoder& keys, const Categories& categories,
                      int threads) {
  check_agree(keys.rows() == data.rows);
  const auto dummies = dummy_terms(categories, data.rows, data.terms());
  const auto count = static_cast<int>(dummies.size());
  const Packed<double> words(std::vector<std::int64_t>{
      keys.count(), data.targets(), GroupRecords::record_size(data.terms(), count)});
  const GroupRecords records = records_of(words, data.terms(), count);
  on_rows(data, [&] { record_groups(data, keys, dummies, records, threads); });
  return words;
}

void merge_records(const Packed<double>& more, const std::optional<Codes>& places,
                   const Packed<double>& total, int terms, int categories) {
  const GroupRecords from = records_of(more, terms, categories);
  const GroupRecords to = records_of(total, terms, categories);
  const std::int32_t* const codes = for_each_row(places, from.groups, to.groups);
  check_agree(codes && from.targets == to.targets);
  unlocked([&] { merge_groups(from, codes, to); });
}

py::tuple solve_records(const Packed<double>& words, int terms, const Options& options,
                        bool weighted, const Categories& categories, int threads) {
  const GroupRecords records = records_of(words, terms, static_cast<int>(categories.size()));
  return fit_many(records.groups, terms, records.targets, options,
                  dummy_terms(categories, 0, terms), nobs_of(options, weighted),
                  [&](const ManyModel& model, const FitArrays& arrays) {
                    unlocked([&] { solve_groups(records, {arrays, model}, threads); });
                  });
}

Packed<std::int64_t> earlier_rows(std::int64_t rows, const std::optional<Codes>& groups,
                                  std::int32_t count, std::int64_t lag, int threads) {
  const std::int32_t* const codes = for_each_row(groups, rows, count);
  Packed<std::int64_t> earlier(rows);
  std::int64_t* const out = earlier.mutable_data();
  unlocked([&] { find_earlier_rows(rows, codes, count, lag, out, threads); });
  return earlier;
}

Packed<double> predict_many(const BoundData& data, const Packed<double>& params,
                            const Packed<bool>& ok, const Codes& baselines,
                            const std::optional<Packed<double>>& remainders,
                            const Categories& categories,
                            const std::optional<Packed<std::int64_t>>& fits, int threads) {
  const auto dummies = dummy_terms(categories, data.rows, data.terms());
  const auto intercept = params.shape(2) - data.terms();
  FitArrays arrays{static_cast<int>(params.shape(1)), dummies};
  check_agree(fits && (intercept == 0 || intercept == 1) &&
              ok.size() == params.shape(0) * arrays.targets &&
              baselines.size() == ok.size() * std::ssize(dummies) &&
              (data.y.empty() || data.targets() == arrays.targets));
  const std::int64_t* const rows = for_each_row(fits, data.rows, params.shape(0));
  arrays.remainders = const_cast<double*>(for_each_row(remainders, ok.size()));
  arrays.params = const_cast<double*>(params.data());
  arrays.statuses = reinterpret_cast<FitStatus*>(const_cast<bool*>(ok.data()));
  arrays.baselines = const_cast<std::int32_t*>(baselines.data());
  Packed<double> values(std::vector<std::int64_t>{data.rows, arrays.targets});
  double* const out = values.mutable_data();
  on_rows(data, [&] { forecast(data, arrays, intercept, rows, out, threads); });
  return values;
}

const Topic topic("many", [](py::module_& module) {
  module.def("rolling", rolling).def("groups", fit_by_group);
  module.def("record", record).def("merge", merge_records).def("solve", solve_records);
  module.def("earlier_rows", earlier_rows).def("predict", predict_many);
});

}  // namespace
}  // namespace gramian::bindings
