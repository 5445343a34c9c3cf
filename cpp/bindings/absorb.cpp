// Effects come as pairs (tables, centres of the slopes), and rows as (codes, slopes, weights).
#include "bindings/common.hpp"
#include "gramian/absorb/level_sums.hpp"
#include "gramian/absorb/solver.hpp"
#include "gramian/absorb/structure.hpp"
#include "gramian/absorb/within.hpp"

namespace gramian::bindings {
namespace {

// The core keeps the pointer, so a converted copy would not do. It writes only to the caller's own
// fresh arrays, and those that it just reads may be read-only.
template <class T>
T* memory_of(py::handle values, py::ssize_t size) {
  using Packed = py::array_t<T, py::array::c_style>;
  if (!py::isinstance<Packed>(values)) throw py::type_error("need a packed array of another type");
  const auto array = py::reinterpret_borrow<Packed>(values);
  if (array.size() != size) throw py::value_error("an array has the wrong size");
  return const_cast<T*>(array.data());
}

std::vector<Effect> effects_of(const py::sequence& given) {
  std::vector<Effect> effects;
  for (const py::handle pair : given) {
    const auto [tables, centres] = pair.cast<std::pair<py::array, std::vector<double>>>();
    if (centres.size() >= kMostComponents) throw py::value_error("too many slopes");
    Effect effect{static_cast<std::int32_t>(tables.shape(1)), static_cast<int>(tables.shape(2)),
                  centres};
    effect.tables = memory_of<double>(tables, effect.parameters() * effect.width);
    effects.push_back(std::move(effect));
  }
  return effects;
}

KeyedRows rows_of(py::handle given) {
  const auto [codes, slopes, weights] = given.cast<std::tuple<py::list, py::list, py::object>>();
  KeyedRows rows{static_cast<std::int64_t>(py::len(codes[0])), {}, {}};
  for (const py::handle each : codes)
    rows.codes.push_back(memory_of<std::int32_t>(each, rows.count));
  for (const py::handle each : slopes) rows.slopes.push_back(memory_of<double>(each, rows.count));
  if (!weights.is_none()) rows.weights = memory_of<double>(weights, rows.count);
  return rows;
}

std::vector<KeyedRows> blocks_of(const py::sequence& given) {
  std::vector<KeyedRows> blocks;
  for (const py::handle block : given) blocks.push_back(rows_of(block));
  return blocks;
}

template <class Values>
py::array copied(const Values& values) {
  return py::array_t<typename Values::value_type>(std::ssize(values), values.data());
}

template <class Values>
py::list copied_each(const std::vector<Values>& all) {
  py::list arrays;
  for (const Values& values : all) arrays.append(copied(values));
  return arrays;
}

// Unset, and aligned so that a row lies in one cache line.
py::array empty_tables(py::ssize_t components, py::ssize_t levels, py::ssize_t width) {
  auto memory = std::make_unique<Array<double>>(components * levels * width + 1);
  const py::capsule owner(memory.get(), [](void* p) { delete static_cast<Array<double>*>(p); });
  return py::array_t<double>({components, levels, width}, memory.release()->data(), owner);
}

py::dict sums_by_level(const BoundData& data, py::handle given, const py::sequence& tables,
                       int threads) {
  const KeyedRows rows = rows_of(given);
  const std::vector<Effect> effects = effects_of(tables);
  if (rows.count != data.rows ||
      effects.at(0).width != table_width(data.variables(), data.weights.has_value())) {
    throw py::value_error("the tables are not those of this data");
  }
  const LevelTotals totals = unlocked([&] { return sum_levels(data, rows, effects, threads); });
  return py::dict("dropped"_a = totals.dropped, "uneven"_a = totals.uneven,
                  "centre"_a = copied(totals.centre), "squares"_a = copied(totals.squares),
                  "rounding"_a = copied(totals.rounding));
}

py::object merged_cells(const py::sequence& given) {
  const std::vector<KeyedRows> blocks = blocks_of(given);
  const std::optional<Cells> cells = unlocked([&] { return merge_equal(blocks); });
  if (!cells) return py::none();
  return py::make_tuple(copied_each(cells->codes), copied_each(cells->slopes),
                        copied(cells->weights));
}

py::dict prune_cells(GroupedCells& cells, const py::sequence& tables, int counts, bool frequency,
                     std::vector<double> squares, int threads) {
  const std::vector<Effect> effects = effects_of(tables);
  const std::int64_t singletons =
      unlocked([&] { return drop_singletons(cells, effects, counts, frequency, squares); });
  py::list pairs;
  for (const Sets& sets :
       unlocked([&] { return connected_sets(cells, effects, counts, threads); })) {
    pairs.append(py::make_tuple(sets.first, sets.second, sets.count, copied(sets.of_first),
                                copied(sets.of_second)));
  }
  return py::dict("singletons"_a = singletons, "squares"_a = copied(squares), "sets"_a = pairs);
}

py::tuple solve_cells(GroupedCells& cells, const py::sequence& tables,
                      const std::vector<double>& squares, int counts, int threads) {
  const std::vector<Effect> effects = effects_of(tables);
  const SolvedEffects solved =
      unlocked([&] { return solve_effects(cells, effects, squares, counts, threads); });
  return py::make_tuple(solved.error, copied_each(solved.determined));
}

// A view of each variable.
std::vector<View> within(const py::object& given, py::handle rows, const py::sequence& tables,
                         const std::vector<double>& centre) {
  const auto& data = given.cast<const BoundData&>();
  const KeyedRows keyed = rows_of(rows);
  if (keyed.count != data.rows || std::ssize(centre) != data.variables()) {
    throw py::value_error("the effects are not those of this data");
  }
  auto source = std::make_unique<Within>(data, keyed, effects_of(tables), centre);
  const std::vector<Column> columns = source->columns();
  const py::capsule owner(source.release(), [](void* p) { delete static_cast<Within*>(p); });
  const py::object owners = py::make_tuple(owner, given, rows, tables);
  std::vector<View> views;
  for (const Column& column : columns) views.push_back({data.rows, {column}, {owners}});
  return views;
}

void add_tables(const py::tuple& to, const py::tuple& from, py::handle places,
                const std::vector<double>& steps) {
  const std::vector<Effect> both = effects_of(py::make_tuple(to, from));
  const std::int32_t* const each = memory_of<std::int32_t>(places, both[1].levels);
  unlocked([&] { add_level_sums(both[0], both[1], each, steps); });
}

const Topic topic("absorb", [](py::module_& module) {
  module.attr("MOST_SLOPES") = kMostComponents - 1;
  module.def("table_width", &table_width);
  module.def("empty_tables", &empty_tables);
  module.def("sum_levels", &sums_by_level);
  module.def("add_tables", &add_tables);
  module.def("merge_equal", &merged_cells);
  module.def("within", &within);
  py::class_<GroupedCells>(module, "GroupedCells")
      .def(py::init([](const py::sequence& given, const py::sequence& tables, int threads) {
        const std::vector<KeyedRows> blocks = blocks_of(given);
        const std::vector<Effect> effects = effects_of(tables);
        return unlocked([&] { return group_cells(blocks, effects, threads); });
      }))
      .def("prune", &prune_cells)
      .def("solve", &solve_cells);
});

}  // namespace
}  // namespace gramian::bindings
