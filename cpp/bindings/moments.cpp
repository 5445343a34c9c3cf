// Moments are immutable in Python, so that solutions and threads can share them.
#include <cstring>

#include "bindings/common.hpp"
#include "gramian/moments/accumulate.hpp"
#include "gramian/solve/powers.hpp"

namespace gramian::bindings {
namespace {

using Words = py::array_t<double, py::array::c_style>;

// Moments that are kept as rows are multiplied out on first use, which is too long to hold the GIL.
void multiply_out(const Moments& m) {
  if (m.cross.root()) unlocked([&] { m.cross.packed(); });
}

bool paired(const Moments& m) { return m.cross.packing() == Packing{}; }

py::dict moments_state(const Moments& m) {
  multiply_out(m);
  py::dict state("terms"_a = m.terms, "targets"_a = m.targets, "rows"_a = m.rows,
                 "dropped"_a = m.dropped, "careful"_a = m.careful,
                 "weight"_a = to_array(std::array{m.weight.hi, m.weight.lo, m.log_weight}),
                 "mean"_a = to_array(m.mean.words()),
                 py::arg(paired(m) ? "cross" : "unpaired") = to_array(m.cross.packed().words()),
                 "rounding"_a = to_array(m.rounding));
  if (m.uneven) state["uneven"] = true;
  return state;
}

Moments moments_from(const py::dict& state) {
  const auto terms = state["terms"].cast<int>(), targets = state["targets"].cast<int>();
  const auto rows = state["rows"].cast<std::int64_t>(),
             dropped = state["dropped"].cast<std::int64_t>();
  const auto words = [&](const char* key, std::int64_t size) {
    const auto array = state[key].cast<Words>();
    if (array.size() != size) throw py::value_error(std::string("wrong size for ") + key);
    Array<double> copy(size);
    if (size > 0) std::memcpy(copy.data(), array.data(), array.nbytes());  // It may be unaligned.
    return copy;
  };
  if (std::min(terms, targets) < 0 || std::max(terms, targets) > Moments::kMaxColumns ||
      std::min(rows, dropped) < 0) {
    throw py::value_error("impossible counts");
  }
  const int count = terms + targets;
  const bool paired = state.contains("cross");
  const Packing packing = paired ? Packing{} : Packing{terms};
  Array<double> cross = words(paired ? "cross" : "unpaired", 2 * packing.offset(count));
  const Array<double> weight = words("weight", 3);
  Moments m(terms, targets);
  if (packing != m.cross.packing()) m.cross = Symmetric(count, packing);
  m.rows = rows;
  m.dropped = dropped;
  m.uneven = state.contains("uneven");
  m.careful = state["careful"].cast<bool>();
  m.weight = {weight[0], weight[1]};
  m.log_weight = weight[2];
  m.mean.words() = words("mean", 2 * count);
  m.cross.packed().words() = std::move(cross);
  std::ranges::copy(words("rounding", count), m.rounding.begin());
  return m;
}

// Of the first `count` variables, or of all. Those that were not taken are NaN.
py::array_t<double> dense_cross(const Moments& m, std::optional<int> count) {
  multiply_out(m);
  const int size = std::clamp(count.value_or(m.variables()), 0, m.variables());
  Matrix dense(size, size);
  for (int i = 0; i < size; ++i) {
    for (int j = 0; j <= i; ++j) {
      const bool taken = j == i || j < m.cross.packing().leading;
      dense[i][j] = dense[j][i] = taken ? m.cross(i, j).hi : kNaN;
    }
  }
  return to_array(dense);
}

py::array_t<double> squares(const Moments& m) {
  std::vector<double> diagonal(m.variables());
  for (int j = 0; j < m.variables(); ++j) diagonal[j] = m.cross.diagonal(j).hi;
  return to_array(diagonal);
}

// Row i of `map` is new term i's constant, then its coefficient on each term.
Moments transform(const Moments& m, const Words& map) {
  if (map.ndim() != 2 || map.shape(1) != 1 + m.terms) throw py::value_error("wrong shape for map");
  std::vector<WideArray> rows(map.shape(0), WideArray(m.terms));
  WideArray constants(map.shape(0));
  for (py::ssize_t i = 0; i < map.shape(0); ++i) {
    constants.set(i, {*map.data(i)});
    std::copy_n(map.data(i) + 1, m.terms, rows[i].begin().hi);
  }
  return unlocked([&] { return m.transform(rows, constants.begin()); });
}

const Topic topic("", [](py::module_& module) {
  module.attr("MAX_COLUMNS") = Moments::kMaxColumns;
  module.attr("MOST_PAIRED") = Moments::kMostPaired;
  py::class_<Moments, std::shared_ptr<Moments>>(module, "Moments")
      .def(py::init([](const BoundData& data, int threads) {
        return unlocked([&] { return accumulate(data, threads); });
      }))
      .def_readonly("terms", &Moments::terms)
      .def_readonly("targets", &Moments::targets)
      .def_readonly("rows", &Moments::rows)
      .def_readonly("dropped", &Moments::dropped)
      .def_readonly("uneven", &Moments::uneven)
      .def_readonly("log_weight", &Moments::log_weight)
      .def_readonly("careful", &Moments::careful)
      .def_property_readonly("weight", [](const Moments& m) { return m.weight.hi; })
      .def(
          "mean",
          [](const Moments& m) { return to_array(std::span(m.mean.words()).first(m.variables())); })
      .def("cross", &dense_cross, "count"_a = py::none())
      .def("squares", &squares)
      .def_property_readonly("paired", &paired)
      .def(
          "__add__",
          [](const Moments& m, const Moments& other) {
            multiply_out(m);
            multiply_out(other);
            Moments total = m;
            total.merge(other);
            return total;
          },
          py::is_operator())
      .def("select",
           [](const Moments& m, const std::vector<int>& terms) {
             multiply_out(m);
             return m.select(terms);
           })
      .def("transform", &transform)
      .def("in_plain_powers", &in_plain_powers)
      .def("state", &moments_state)
      .def_static("from_state", &moments_from)
      .def(py::pickle(&moments_state, &moments_from));
});

}  // namespace
}  // namespace gramian::bindings
