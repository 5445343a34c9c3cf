// Robust covariances. Sums are objects that merge and pickle; a finished one is a plain dict.
#include "bindings/keys.hpp"
#include "bindings/plain.hpp"
#include "bindings/whitening.hpp"
#include "gramian/inference/covariance_figures.hpp"
#include "gramian/inference/fit_scores.hpp"
#include "gramian/inference/jackknife.hpp"
#include "gramian/inference/lagged.hpp"

namespace gramian::bindings {

template <>
struct Fields<SandwichPlan> {
  static void each(auto& plan, auto visit) {
    visit("kind", plan.kind);
    visit("lags", plan.lags);
    visit("targets", plan.targets);
    visit("width", plan.width);
    visit("levels", plan.levels);
    visit("whitened", plan.whitened);
    visit("repeats", plan.repeats);
  }
};

template <>
struct Fields<Middle> {
  static void each(auto& middle, auto visit) {
    visit("shared", middle.shared);
    visit("by_level", middle.by_level);
    visit("among", middle.among);
  }
};

template <>
struct Fields<WindowSums> {
  static void each(auto& sums, auto visit) {
    visit("products", sums.products);
    visit("head", sums.head);
    visit("tail", sums.tail);
  }
};

template <>
struct Fields<ClusterGram> {
  static void each(auto& gram, auto visit) {
    visit("waiting", gram.waiting);
    visit("products", gram.products);
  }
};

template <>
struct Fields<LevelCells> {
  static void each(auto& cells, auto visit) {
    visit("width", cells.width);
    visit("clusters", cells.clusters);
    visit("levels", cells.levels);
    visit("sums", cells.sums);
  }
};

template <>
struct Fields<Sandwich> {
  static void each(auto& sums, auto visit) {
    visit("plan", sums.plan);
    visit("blind", sums.blind);
    visit("windows", sums.windows);
    visit("by_level", sums.by_level);
    visit("clusters", sums.clusters);
    visit("cluster_sums", sums.cluster_sums);
    visit("grams", sums.grams);
    visit("cells", sums.cells);
    visit("cleared", sums.cleared);
    visit("probe_sums", sums.probe_sums);
    visit("lacks_probe", sums.lacks_probe);
  }
};

template <>
struct Fields<Covariance> {
  static void each(auto& covariance, auto visit) {
    visit("clusters", covariance.clusters);
    visit("errors", covariance.errors);
    visit("middles", covariance.middles);
    visit("cells", covariance.cells);
    visit("blind", covariance.blind);
    visit("correlations", covariance.correlations);
  }
};

template <>
struct Fields<Doubt> {
  static void each(auto& doubt, auto visit) {
    visit("suspects", doubt.suspects);
    visit("at_once", doubt.at_once);
    visit("wants_probe", doubt.wants_probe);
  }
};

template <>
struct Fields<RowForms> {
  static void each(auto& forms, auto visit) {
    visit("whitened", forms.whitened);
    visit("middles", forms.middles);
    visit("blind", forms.blind);
  }
};

namespace {

using W = const BoundWhitening&;
using Places = Packed<std::int32_t>;

template <class Choice>
Choice named(const std::string& name, std::initializer_list<std::string_view> names) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) throw py::value_error("no such choice: " + name);
  return static_cast<Choice>(found - names.begin());
}

CovKind kind_named(const std::string& name) {
  return named<CovKind>(name, {"HC0", "HC1", "HC2", "HC3", "HAC", "cluster", "CR3"});
}

template <class T>
std::span<const T> span_of(const Packed<T>& array) {
  return {array.data(), static_cast<std::size_t>(array.size())};
}

Sandwich scores(W whitening, const BoundData& data, const std::string& kind, int lags,
                const std::string& coordinates, const BoundCoder* coder,
                const std::optional<Places>& groups, bool probed, int threads) {
  if (lags < 0) throw py::value_error("negative lags");
  const CovKind cov = kind_named(kind);
  const auto chosen = named<ScoreAxes>(coordinates, {"cheapest", "whitened", "parameters"});
  const Clusters clusters{coder, groups ? span_of(*groups) : std::span<const std::int32_t>(),
                          probed};
  return unlocked(
      [&] { return sum_scores(whitening, data, cov, lags, chosen, clusters, threads); });
}

Sandwich joined_parts(const std::vector<const Sandwich*>& parts, const std::vector<Places>& places,
                      std::int32_t count) {
  if (parts.empty() || parts.size() != places.size()) throw py::value_error("wrong count");
  std::vector<std::span<const std::int32_t>> spans;
  for (const Places& each : places) spans.push_back(span_of(each));
  return unlocked([&] { return joined(parts, spans, count); });
}

py::tuple finished(const Sandwich& sums, W whitening, const Sandwich* in_parameters, int threads) {
  const Finished found =
      unlocked([&] { return finish(sums, bread_of(whitening), in_parameters, threads); });
  return py::make_tuple(to_plain(found.covariance), found.rough, to_plain(found.doubt));
}

void bind_sums(py::module_& module) {
  py::class_<Sandwich>(module, "Sandwich")
      .def(py::init(&scores))
      .def_static("joined", &joined_parts)
      .def_property_readonly("whitened", [](const Sandwich& sums) { return sums.plan.whitened; })
      .def("__add__",
           [](const Sandwich& first, const Sandwich& second) {
             return unlocked([&] { return joined({&first, &second}, {{}, {}}, 0); });
           })
      .def("counted",
           [](const Sandwich& sums) {
             const py::array_t<std::int32_t> numbers(std::ssize(sums.clusters),
                                                     sums.clusters.data());
             return numbers.attr("__ge__")(0);
           })
      .def("lagged",
           [](const Sandwich& sums, const Packed<std::int64_t>& steps, int lags) {
             return to_plain(unlocked([&] { return lagged_products(sums, span_of(steps), lags); }));
           })
      .def("has_blind",
           [](const Sandwich& grams, int threads) {
             return unlocked([&] { return !leave_clusters_out(grams, threads).blind.empty(); });
           })
      .def("add_blind",
           [](Sandwich& sums, const Sandwich& grams, int threads) {
             unlocked([&] { sums.blind.add(leave_clusters_out(grams, threads).blind); });
           })
      .def("finish", &finished)
      .def(pickle_as_plain<Sandwich>());
  module.def("jackknife_bytes", [](W whitening, std::int64_t clusters) {
    return jackknife_bytes(whitening, clusters);
  });
  module.def("suits_levels", [](W whitening, int lags) { return suits_levels(whitening, lags); });
}

void bind_figures(py::module_& module) {
  module.def("covariance_matrices", [](py::handle plain, const BoundWhitening* by_level) {
    const auto covariance = from_plain<Covariance>(plain);
    return to_plain(unlocked([&] {
      const Bread bread = by_level ? bread_of(*by_level) : Bread{};
      return covariance_matrices(covariance, by_level ? &bread : nullptr, 0);
    }));
  });
  module.def("whole_middles", [](py::handle plain, W whitening, int target) {
    const auto covariance = from_plain<Covariance>(plain);
    return to_plain(unlocked([&] { return whole_middles(covariance, whitening, target, 0); }));
  });
  module.def("wald_statistics", [](py::handle plain, W whitening) {
    const auto covariance = from_plain<Covariance>(plain);
    return to_plain(unlocked([&] { return wald_statistics(covariance, whitening, 0); }));
  });
  py::class_<RowForms>(module, "RowForms")
      .def(py::init([](py::handle plain, W whitening, int threads) {
        const auto covariance = from_plain<Covariance>(plain);
        return unlocked([&] { return row_forms(covariance, whitening, threads); });
      }))
      .def(pickle_as_plain<RowForms>());
}

const Topic topic("sandwich", [](py::module_& module) {
  bind_sums(module);
  bind_figures(module);
});

}  // namespace
}  // namespace gramian::bindings
